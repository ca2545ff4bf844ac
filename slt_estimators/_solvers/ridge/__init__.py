"""The regularization network's linear system, whose solvers share the interface in `interface`.

`on_gram` solves for the rows' coefficients, and `on_features` for the weights of explicit features.
"""

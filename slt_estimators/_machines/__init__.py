"""The estimators: parameters, a ``fit`` that states a problem and stores its solution, and predict.

Each tells the search what it offers through a `MachineSpec`.
"""

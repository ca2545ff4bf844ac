"""The three estimators.

Each validates its input and poses a *task*: its rows and Gram source, which can be solved for any
penalty. ``fit`` solves the task once. A search solves it for every candidate with the same kernel.
"""

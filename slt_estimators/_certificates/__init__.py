"""Bounds on a solution's risk from its training rows, and the cases in which each may be claimed.

`theorems` applies the formulas of `bounds`. `premises` is the allow-list: whatever is not on it is
not certified.
"""

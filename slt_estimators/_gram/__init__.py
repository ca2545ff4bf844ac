"""Kernel matrices: their blocks and products, the row cache, and explicit features.

Nothing here knows of labels.
"""

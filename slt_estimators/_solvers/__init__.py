"""Solvers: arrays and numbers in, frozen results out. They know no estimators, and never warn.

Both SVMs are the one problem in `dual`, which `svm` solves by `decomposition`, `free_set` and
`multipliers`. The regularization network is a linear system: `kernel_ridge` solves it in the rows'
coefficients, and `feature_ridge` in explicit features.
"""

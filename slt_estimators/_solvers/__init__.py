"""Solvers: arrays and numbers in, frozen results out. They know no estimators, and never warn.

`svm` solves the one quadratic programme of every support vector machine, and `ridge` the linear
system of the regularization network.
"""

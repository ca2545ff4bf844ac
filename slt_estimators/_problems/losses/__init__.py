"""A *problem* is one loss, on a training set and a basis.

It returns frozen *solutions*, and never sees an estimator. `interface` gives both in full.
"""

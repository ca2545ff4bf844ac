"""What a machine minimises, stated on one training set and solved for any penalty.

A *problem* holds the rows and a *basis*, the functions from which f is made. It returns frozen
*solutions*, and never sees an estimator. `interface` gives both in full.
"""

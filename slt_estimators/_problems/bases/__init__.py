"""The functions from which f is made: those of all rows, of a precomputed matrix, or of centres.

Leaves may follow the centres. `interface` says what a basis offers, and `choice` is the one place
that tells the kinds apart.
"""

"""What a machine minimises, stated on one training set and solved for any penalty.

Each folder imports only those before it:

1. `rows`: the training rows, their weights and their targets.
2. `functions`: a fitted function f, with its calibration and its contributions.
3. `bases`: the spaces from which f is drawn.
4. `losses`: the problem of each loss, and its solutions.

The rows are numbers here, or objects that a user's kernel takes. A table has been read before.
"""

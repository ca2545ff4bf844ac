"""The SVMs' dual problem, which is written out in `dual`.

`solve` runs SMO on working sets (`decomposition`), finishes with Newton steps on the free support
vectors (`free_set`), and hands a kernel of low rank to a second-order method (`multipliers`).
"""

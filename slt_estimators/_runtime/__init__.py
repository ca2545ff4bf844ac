"""How work is run: threads, BLAS, the stop signal, the memory budget and the cost model.

Work is cut into pieces by its size alone, never by the number of threads, so results do not depend
on ``n_jobs``.
"""

"""Kernel matrices: blocks and products, the row cache, the memory budget and the threads.

Nothing here knows of labels. Work is cut into pieces by its size alone, never by the number of
threads, so results do not depend on ``n_jobs``.
"""

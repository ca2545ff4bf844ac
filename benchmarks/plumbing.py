"""Our threads and linear algebra, beside the plain SciPy or standard-library call.

    python benchmarks/plumbing.py

The plain call is timed with BLAS on one thread, as it would run within a fit, and on all. A ratio
above 1 means that ours is faster. The last column is how long that call ignores Ctrl-C.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import linalg as plain
from speed import best_time
from threadpoolctl import threadpool_limits

from slt_estimators._runtime import blas, linalg
from slt_estimators._runtime.threads import parallel_map, thread_pool
from slt_estimators._solvers.ridge.reduction import BandedForm
from slt_estimators.kernels import RBFKernel

Race = tuple[str, Callable[[], object], Callable[[], object]]


def matrix_races(n: int) -> Iterator[Race]:
    random = np.random.default_rng(0)
    A = RBFKernel(0.1)(random.normal(size=(n, 8))) + np.eye(n)
    factor = np.linalg.cholesky(A)
    B = random.normal(size=(n, n // 4))
    yield (
        "cholesky",
        lambda: linalg.cholesky(A.copy()),
        lambda: plain.cho_factor(A.copy().T, overwrite_a=True, check_finite=False),
    )
    yield (
        "solve_lower",
        lambda: linalg.solve_lower(factor, B.T.copy()),
        lambda: plain.solve_triangular(factor, B, lower=True, check_finite=False),
    )
    yield (
        "inverse_diagonal",
        lambda: linalg.inverse_diagonal(factor),
        lambda: (plain.lapack.dtrtri(factor.T)[0] ** 2).sum(axis=1),
    )
    yield "multiply", lambda: linalg.multiply(A, B), lambda: A @ B
    yield "add_outer", lambda: linalg.add_outer(A.copy(), B.T), lambda: A + B @ B.T
    yield "BandedForm", lambda: BandedForm(A.copy()), lambda: np.linalg.eigh(A)


def thread_races() -> Iterator[Race]:
    block = np.ones((200, 200))

    def work(_: int) -> np.ndarray:
        return block @ block

    def hold_blas() -> None:
        with blas.single_threaded():
            pass

    def limit_blas() -> None:
        with threadpool_limits(1):
            pass

    with ThreadPoolExecutor() as pool:
        yield (
            "parallel_map of 4 small products",
            lambda: parallel_map(work, range(4)),
            lambda: list(pool.map(work, range(4))),
        )
    yield "single_threaded", hold_blas, limit_blas


def report(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    on_all = best_time(theirs, 1.0)
    with thread_pool(None):
        on_one = best_time(theirs, 1.0)
        own = best_time(ours, 1.0)
    print(f'"{name}",{on_one / own:.1f},{on_all / own:.1f},{on_all:.2g}', flush=True)


if __name__ == "__main__":
    print("part,ratio to one BLAS thread,ratio to all,plain call (s)")
    for order in (1500, 5000):
        for name, *calls in matrix_races(order):
            report(f"{name}, order {order}", *calls)
    for race in thread_races():
        report(*race)

"""Measure the cost model in ``slt_estimators/_runtime/costs.py``.

    python benchmarks/thresholds.py [NAME ...]

Each rate is timed directly. Each other threshold is halved and doubled on a workload that it
steers, and the time is given as a multiple of the time at its present value. A multiple well below
1 means that the threshold should move, on this machine.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import make_classification, make_friedman1
from speed import best_time

from slt_estimators import EpsilonSVR, KernelSVC, SRMSearchCV
from slt_estimators import RegularizationNetworkRegressor as Network
from slt_estimators._gram.compiled import bind
from slt_estimators._native import core
from slt_estimators._runtime import costs
from slt_estimators._runtime.threads import thread_pool
from slt_estimators.kernels import Chi2Kernel, RBFKernel

Work = Callable[[], object]

#: The three values take turns so often, since a machine's speed drifts.
_ROUNDS = 3


def classify(model, n: int, width: int, k: int = 2, predicts: bool = False) -> Work:
    X, y = make_classification(
        n, width, n_informative=8, n_classes=k, n_clusters_per_class=1 + (k < 9), random_state=0
    )
    return (lambda: model.fit(X, y).predict(X)) if predicts else partial(model.fit, X, y)


def vote(k: int, width: int) -> Work:
    X, y = make_classification(3000, width, n_informative=8, n_classes=k, random_state=0)
    return partial(KernelSVC(C=10).fit(X, y).predict, X)


def regress(model, n: int) -> Work:
    X, y = make_friedman1(n, noise=1.0, random_state=0)
    return partial(model.fit, X, y / y.std())


def sparse(n: int, width: int, density: float) -> Work:
    random = np.random.default_rng(0)
    X = sp.random(n, width, density, format="csr", random_state=random)
    return partial(KernelSVC(C=10).fit, X, X @ random.normal(size=width) > 0)


def over_alphas(n: int, n_alphas: int, criterion: str = "loo") -> Work:
    grid = {"alpha": np.logspace(-3, 0, n_alphas)}
    return regress(SRMSearchCV(Network(), grid, criterion=criterion, refit=False), n)


#: Each workload has sizes on either side of the thresholds that it is for.
WORKLOADS: dict[str, Callable[[], list[Work]]] = {
    "small": lambda: [
        classify(KernelSVC(), n, w) for n, w in ((300, 20), (600, 20), (900, 600), (1800, 600))
    ],
    "medium": lambda: [
        classify(KernelSVC(C=10), n, w, predicts=True) for n in (1500, 3000) for w in (20, 80)
    ],
    "large": lambda: [classify(KernelSVC(C=10), 12000, 48), regress(EpsilonSVR(C=10), 8000)],
    "wide": lambda: [classify(KernelSVC(C=10), 4000, width) for width in (250, 600)],
    "classes": lambda: [classify(KernelSVC(C=10), n, 16, 12) for n in (300, 600, 3000, 16000)],
    "folds": lambda: [
        classify(SRMSearchCV(KernelSVC(gamma=1 / w), {"C": [1, 10]}, cv=5), n, w, k)
        for n, w, k in ((1500, 12, 2), (3500, 30, 2), (2000, 16, 12), (2000, 60, 12))
    ],
    "votes": lambda: [vote(k, width) for k, width in ((8, 16), (16, 16), (16, 130), (16, 250))],
    "path": lambda: [
        classify(SRMSearchCV(KernelSVC(gamma=1 / w), {"C": [1, 4, 16, 64]}), 3500, w)
        for w in (30, 60)
    ],
    "sparse": lambda: [sparse(2000, 5000, 0.01), sparse(4000, 100, 0.3), sparse(4000, 24, 0.2)],
    "python kernel": lambda: [classify(KernelSVC(kernel=lambda A, B: (A @ B.T) ** 2), 1500, 20)],
    "centres": lambda: [classify(KernelSVC(n_centers=200), 10000, w) for w in (80, 250)],
    "linear": lambda: [
        classify(KernelSVC(kernel="linear"), n, width)
        for n, width in ((2000, 20), (4500, 100), (4500, 200))
    ],
    "network": lambda: [regress(Network(), n) for n in (2000, 4500)],
    "alphas": lambda: (
        [over_alphas(n, m) for n in (800, 1600) for m in (2, 5)]
        + [over_alphas(1000, m, "holdout") for m in (6, 12)]
    ),
}

SWEPT_ON = {
    "small": ["WHOLE_GRAM_ROWS", "WIDE_ROWS_PER_FEATURE"],
    "medium": [
        "SHORTEST_PIECE",
        "RECYCLED_CACHE_ROWS",
        "MIRRORED_KERNEL",
        "ROW_BY_ROW_KERNEL",
        "FLOAT32_PROBLEM_ROWS",
        "LEAST_SCREENED_WORK",
    ],
    "large": [
        *("CHEAP_KERNEL", "ROUND_OVERHEAD", "LARGEST_WORKING_SET"),
        *("WORKING_ROWS_PER_FREE_ROW", "SHRINKING_SHARE", "WIDEST_DIFFERENCES"),
        "SMO_TIME_PER_NEWTON_TIME",
    ],
    "wide": ["FEWEST_ROWS_PER_PIECE"],
    "classes": ["THREADED_PAIR_ROW", "SMALL_PROBLEM_ROWS", "TINY_PROBLEM_ROWS"],
    "votes": ["TOURNAMENT_CLASSES", "KERNEL_COST_PER_CLASS"],
    "folds": ["SHARED_KERNEL", "KERNEL_SHARED_BY_PAIRS", "STORED_PROBLEM_ROWS"],
    "path": ["REUSED_KERNEL"],
    "sparse": ["DENSEST_SPARSE", "NARROWEST_SPARSE", "WHOLE_SPARSE_GRAM_ROWS"],
    "python kernel": ["PYTHON_TILE"],
    "centres": ["STORED_FEATURES_KERNEL"],
    "linear": ["SMO_ROWS", "SMO_ROWS_PER_FEATURE", "NEWTON_FEATURES"],
    "network": ["FACTOR_BLOCK", "FLOAT32_FACTOR_ROWS"],
    "alphas": ["FACTORS_WITH_LEAVE_ONE_OUT", "FACTORS_WITHOUT_LEAVE_ONE_OUT", "DIAGONALISED_ROWS"],
}


def sweep(name: str, works: list[Work]) -> list[float]:
    """Return the mean relative time at half and at twice the threshold."""
    value = getattr(costs, name)
    times = np.full((3, len(works)), np.inf)
    for row, factor in _ROUNDS * [*enumerate((1, 0.5, 2))]:
        setattr(
            costs, name, type(value)(min(value * factor, 1) if "SHARE" in name else value * factor)
        )
        times[row] = np.minimum(times[row], [best_time(work, 0.1) for work in works])
    setattr(costs, name, value)
    return np.mean(np.divide(times[1:], times[0]), axis=1).tolist()


def rates() -> dict[str, float]:
    random = np.random.default_rng(0)
    n = 2000
    A = random.random((n, n))
    out = np.empty((n, n))
    order = random.permutation(n)

    def nanoseconds(work: Work) -> float:
        return 1e9 * best_time(work, 0.3) / n**2

    def entry(kernel, X) -> float:
        evaluator, points = bind(kernel, X)
        return nanoseconds(lambda: evaluator.fill(points, points, out))

    compiled = entry(RBFKernel(), A[:, :2])
    in_numpy = entry(Chi2Kernel(), A[:, :2])
    words = sp.random(n, 10_000, 0.01, format="csr", random_state=random)
    return {
        "FLOP": nanoseconds(lambda: np.matmul(A, A, out=out)) / (2 * n),
        "STREAMED_ENTRY": nanoseconds(lambda: core.add_rows(A, order, A[0], 0, out[0])),
        "GATHERED_ENTRY": nanoseconds(lambda: core.gather(A, order, order, out)),
        "COMPILED_ENTRY": compiled,
        "DENSE_FEATURE": (entry(RBFKernel(0.01), A[:, :502]) - compiled) / 500,
        "SPARSE_FEATURE": (entry(RBFKernel(), words) - compiled) / 100,
        "NUMPY_ENTRY": in_numpy,
        "NUMPY_FEATURE": (entry(Chi2Kernel(), A[:, :22]) - in_numpy) / 20,
    }


def main(names: list[str]) -> None:
    print("name,value,measured,time at half,time at twice")
    if not names:
        with thread_pool(1):
            for name, measured in rates().items():
                print(f"{name},{getattr(costs, name):g},{measured:.2g},,", flush=True)
    for workload, swept in SWEPT_ON.items():
        chosen = [name for name in swept if name in names or not names]
        works = WORKLOADS[workload]() if chosen else []
        for name in chosen:
            half, twice = sweep(name, works)
            print(f"{name},{getattr(costs, name):g},,{half:.2f},{twice:.2f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

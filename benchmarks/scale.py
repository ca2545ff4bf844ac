"""Time and peak memory of large fits on generated data, each in a process of its own.

    python benchmarks/scale.py [WORD ...]

With words, only the cases whose names hold one of them are run.
"""

from __future__ import annotations

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from datasets import workload
from sklearn.datasets import make_friedman1
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from speed import OURS

Network = OURS["network"]
CASES = [
    *[
        (f"{make.__name__}, 1,000 centres", make(gamma=0.05, n_centers=1000), n)
        for make in OURS.values()
        for n in (10**5, 10**6)
    ],
    ("exact network", Network(0.1, gamma=0.05), 36_000),
    ("network, 3,000 centres", Network(0.1, gamma=0.1, n_centers=3000), 36_000),
    (
        "Nystroem + Ridge, 3,000 centres",
        make_pipeline(Nystroem(gamma=0.1, n_components=3000), Ridge(0.1)),
        36_000,
    ),
]


def run(model: Any, n: int) -> tuple[float, float, float]:
    X, y = make_friedman1(n + 4000, noise=1.0, random_state=0)
    machine = "svc" if isinstance(model, OURS["svc"]) else "svr"
    work, start = (
        workload("", machine, X, y > 14.4 if machine == "svc" else y, n, {}),
        time.perf_counter(),
    )
    model.fit(work.X, work.y)
    seconds, score = time.perf_counter() - start, model.score(work.X_test, work.y_test)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, score


if __name__ == "__main__":
    print("model,rows,fit (s),peak (GB),score")
    for name, model, n in CASES:
        if any(word in name for word in sys.argv[1:] or [""]):
            with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
                found = pool.submit(run, model, n).result()
            print('"{}","{:,}",{:.1f},{:.2f},{:.3f}'.format(name, n, *found), flush=True)

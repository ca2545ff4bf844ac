"""Searches and calibration beside scikit-learn's, and the kernel blocks' throughput.

python benchmarks/tuning.py
"""

from __future__ import annotations

from functools import partial

import numpy as np
from datasets import workload
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from speed import OURS, best_time, measure, peers

from slt_estimators import KernelSVC, SRMSearchCV
from slt_estimators._gram import blocks
from slt_estimators._gram.compiled import bind
from slt_estimators._runtime.threads import thread_pool
from slt_estimators.kernels import LaplacianKernel, MaternKernel, RBFKernel


def race(label: str, ours, theirs, work, score=None) -> None:
    a, b = (best_time(lambda model=model: model.fit(work.X, work.y)) for model in (ours, theirs))
    scores = (
        (score or type(model).score)(model, work.X_test, work.y_test) for model in (ours, theirs)
    )
    print('"{}",{:.2f},{:.2f},{:.1f},{:.4f},{:.4f}'.format(label, a, b, b / a, *scores), flush=True)


def searches() -> None:
    classes = make_classification(7000, 20, n_informative=10, flip_y=0.05, random_state=0)
    values, gammas = make_friedman1(6500, noise=1.0, random_state=0), 4.0 ** np.arange(-4, -1)
    costs, alphas = {"C": 4.0 ** np.arange(-1, 4)}, {"alpha": np.logspace(-5, 0.5, 12)}
    print("task,ours (s),scikit-learn (s),ratio,score,scikit-learn's score")
    for machine, data, n, grid in (
        ("svr", values, 2500, costs),
        ("network", values, 2500, alphas),
        ("svc", classes, 3000, costs),
    ):
        work, grid = workload("", machine, *data, n, {}), grid | {"gamma": gammas}
        theirs = GridSearchCV(peers(machine, {})[0], grid, n_jobs=-1)
        race(
            f"SRMSearchCV, {OURS[machine].__name__}",
            SRMSearchCV(OURS[machine](), grid, n_jobs=-1),
            theirs,
            work,
        )
    stock = peers("svc", {})[0]
    digits = workload("", "svc", *load_digits(return_X_y=True), 1200, {})
    small = costs | {"gamma": gammas / 4}
    pair = SRMSearchCV(KernelSVC(), small, n_jobs=-1), GridSearchCV(stock, small, n_jobs=-1)
    race("SRMSearchCV, KernelSVC, 10 classes", *pair, digits)
    by_auc = {"scoring": "roc_auc", "n_jobs": -1}
    pair = SRMSearchCV(KernelSVC(), grid, **by_auc), GridSearchCV(stock, grid, **by_auc)
    race("SRMSearchCV, KernelSVC, ROC AUC", *pair, work)
    race(
        "KernelSVC inside GridSearchCV",
        *(GridSearchCV(m, grid, n_jobs=2) for m in (KernelSVC(), stock)),
        work,
    )
    calibrated = KernelSVC(probability=True), CalibratedClassifierCV(stock, ensemble=False)
    race(
        "probabilities, by log loss",
        *calibrated,
        work,
        lambda m, X, y: log_loss(y, m.predict_proba(X)),
    )


def throughput() -> None:
    random = np.random.default_rng(0)
    A, out = random.normal(size=(3000, 3000)), np.empty((3000, 3000))
    peak = 2 * 3000**3 / best_time(lambda: np.matmul(A, A + 1, out=out))
    print(f"features,values per ns,share of {peak / 1e9:.0f} GFLOP/s,values per ns in float32")
    for width in (8, 64, 784):
        evaluator, points = bind(RBFKernel(1 / width), A[:, :width])
        rates = []
        for rows, block in ((points, out), (points.in_float32(), out.astype(np.float32))):
            with thread_pool(None):
                seconds = best_time(partial(blocks.block, evaluator, rows, rows, block))
            rates.append(block.size / seconds)
        print(
            f"{width},{rates[0] / 1e9:.2f},{2 * width * rates[0] / peak:.0%},{rates[1] / 1e9:.2f}"
        )


def other_kernels() -> None:
    data = make_classification(12000, 16, n_informative=12, n_clusters_per_class=16, random_state=1)
    work = workload("", "svc", *data, 8000, {})
    kernels = {
        "RBF": RBFKernel(0.125),
        "Laplacian": LaplacianKernel(0.15),
        "Matérn": MaternKernel(0.125),
        "sum of two RBFs": RBFKernel(0.125) + 0.1 * RBFKernel(0.02),
    }
    print("kernel,fit (s),predict (s)")
    for name, kernel in kernels.items():
        fit, predict, _ = measure(KernelSVC(kernel=kernel, C=10), work)
        print(f"{name},{fit:.2f},{predict:.3f}")


if __name__ == "__main__":
    throughput()
    print()
    other_kernels()
    print()
    searches()

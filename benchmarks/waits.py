"""How long a first call takes: a search with no grid for each machine, and one learned fit.

    python benchmarks/waits.py [--rows 200 1000 5000]

The data is Friedman's first function of 10 features, whose standard deviation is about 5, with a
noise of 3 and of 0.1. Classifiers get its two halves, and the Poisson machine its exponential. Each
cell has the seconds for much noise, and then for little. It prints CSV.
"""

from __future__ import annotations

import argparse
import time
import warnings

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.datasets import make_friedman1

import slt_estimators as slt

NOISES = (3, 0.1)
SEARCHED = (
    slt.KernelSVC,
    slt.KernelLogisticRegression,
    slt.RegularizationNetworkClassifier,
    slt.RegularizationNetworkRegressor,
    slt.KernelPoissonRegressor,
    slt.KernelTweedieRegressor,
    slt.EpsilonSVR,
    slt.KernelQuantileRegressor,
)
LEARNED = (slt.KernelLogisticRegression, slt.RegularizationNetworkRegressor)


def seconds(model: BaseEstimator, machine: type, n_rows: int, noise: float) -> float:
    X, y = make_friedman1(n_rows, noise=noise, random_state=0)
    if is_classifier(model):
        y = y > np.median(y)
    elif issubclass(machine, slt.KernelTweedieRegressor):
        y = np.exp(y / 8)
    began = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 1000, 5000])
    sizes = parser.parse_args().rows
    print("call", *(f'"{n:,} rows"' for n in sizes), sep=",")
    calls = [("search", each, slt.SRMSearchCV(each())) for each in SEARCHED]
    calls += [("learned fit", each, each(kernel="learned")) for each in LEARNED]
    for call, machine, model in calls:
        cells = (
            "; ".join(f"{seconds(model, machine, n, noise):.1f}" for noise in NOISES) for n in sizes
        )
        print(f"{machine.__name__}: {call}", *cells, sep=",", flush=True)


if __name__ == "__main__":
    main()

"""How often 90% intervals hold on new rows, after a search on copied, grouped or dated ones.

    python benchmarks/dependent_intervals.py [--samples 30]

All are simulated. Each of 150 rows is entered three times; 100 groups of five rows share most of
their columns and of their noise; a series of 500 days has a random walk and a weekly cycle, and its
next 80 days are forecast. Each figure is the mean over the samples, with its standard error.
"""

from __future__ import annotations

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import sem

from slt_estimators import RegularizationNetworkRegressor, SRMSearchCV
from slt_estimators.kernels import LearnedKernel


def grouped(n_groups: int, size: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    groups = np.arange(n_groups).repeat(size)
    X = random.normal(size=(n_groups, 3))[groups] + 0.1 * random.normal(size=(len(groups), 3))
    noise = 0.5 * random.normal(size=n_groups)[groups] + 0.1 * random.normal(size=len(groups))
    return X, np.sin(X[:, 0]) + X[:, 1] + noise, groups


def trial(rows: str, fraction: float | None, seed: int) -> float:
    random = np.random.default_rng(seed)
    kernel, params = "rbf", {}
    T, t, _ = grouped(3000, 1, random)
    if rows == "copies":
        X, y = (each.repeat(3, axis=0) for each in grouped(150, 1, random)[:2])
    elif rows == "groups":
        X, y, params["groups"] = grouped(100, 5, random)
    else:
        days = pd.date_range("2020-01-01", periods=580)
        level = 100 + random.normal(0, 0.5, 580).cumsum() + 20 * (days.day_of_week >= 5)
        table, sales = pd.DataFrame({"day": days}), level + random.normal(0, 4, 580)
        X, y, T, t, kernel = table[:500], sales[:500], table[500:], sales[500:], LearnedKernel(20)
    search = SRMSearchCV(
        RegularizationNetworkRegressor(kernel=kernel), validation_fraction=fraction
    )
    with warnings.catch_warnings(action="ignore"):
        low, high = search.fit(X, y, **params).predict_interval(T).T
    return 100 * np.mean((low <= t) & (t <= high))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=30)
    seeds = range(parser.parse_args().samples)
    print("rows,none held out,30% held out")
    for rows in ("copies", "groups", "series"):
        found = [Parallel(-1)(delayed(trial)(rows, f, seed) for seed in seeds) for f in (None, 0.3)]
        print(
            rows, *(f"{np.mean(each):.1f} ± {sem(each):.1f}" for each in found), sep=",", flush=True
        )


if __name__ == "__main__":
    main()

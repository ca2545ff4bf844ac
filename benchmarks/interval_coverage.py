"""How often ``predict_interval`` holds y, on simulated noise that varies with X and on real data.

    python benchmarks/interval_coverage.py [FOLDER NAME ...] [--samples 30] [--rows 500]

It asks for 90%, from 500 rows that are sorted by y. Each figure is the mean over the samples. The
interval score is the width plus 20 times any miss, so less is better. Boosting's is that of two
quantile models, conformalised on the same share of held-out rows (Romano and others, 2019).

A second table has the coverage within three subgroups that differ in their noise.
"""

from __future__ import annotations

import argparse
import math
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from datasets import read
from joblib import Parallel, delayed
from scipy.stats import sem
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slt_estimators import EpsilonSVR, RegularizationNetworkRegressor, SRMSearchCV

N_TEST = 3000
N_SUBGROUP_SAMPLES = 100
SEARCHES = {
    "kernel ridge, 30% held out": (RegularizationNetworkRegressor(), 0.3),
    "kernel ridge": (RegularizationNetworkRegressor(), None),
    "EpsilonSVR": (EpsilonSVR(), None),
}


def simulated() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    random = np.random.default_rng(0)
    X = random.uniform(0, 4, (100_000, 3))
    mean = np.sin(2 * X[:, 0])
    yield "growing noise", X, mean + (0.1 + 0.2 * X[:, 1]) * random.normal(size=len(X))
    yield "heavy tails", X, mean + 0.1 * np.exp(mean) * random.standard_t(2, size=len(X))
    yield "skewed", X, np.exp(mean) * random.lognormal(0, 0.8, len(X))
    yield "counts", X, random.poisson(np.exp(mean)).astype(float)


def boosted(X: np.ndarray, y: np.ndarray, T: np.ndarray, seed: int) -> np.ndarray:
    X, held, y, of_held = train_test_split(X, y, test_size=0.3, random_state=seed)
    models = [
        HistGradientBoostingRegressor(loss="quantile", quantile=q).fit(X, y) for q in (0.05, 0.95)
    ]
    low, high = (model.predict(held) for model in models)
    misses = np.sort(np.maximum(low - of_held, of_held - high))
    room = misses[math.ceil(0.9 * (len(misses) + 1)) - 1]
    return np.column_stack([model.predict(T) for model in models]) + np.array([-room, room])


def judge(ends: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """Return the percentages that are missed below and above, and the interval score."""
    low, high = ends.T
    score = high - low + 20 * ((low - y).clip(0) + (y - high).clip(0))
    return 100 * np.mean(y < low), 100 * np.mean(y > high), score.mean()


def trial(X: np.ndarray, y: np.ndarray, n_rows: int, seed: int) -> list[tuple[float, float, float]]:
    """Judge each search on one sample, and then boosting."""
    rows = np.random.default_rng(seed).permutation(len(y))[: n_rows + N_TEST]
    train, test = np.split(rows, [min(n_rows, 2 * len(y) // 3)])
    train = train[y[train].argsort()]
    found = []
    for machine, fraction in SEARCHES.values():
        model = SRMSearchCV(make_pipeline(StandardScaler(), machine), validation_fraction=fraction)
        with warnings.catch_warnings(action="ignore"):
            found.append(model.fit(X[train], y[train]).predict_interval(X[test]))
    found.append(boosted(X[train], y[train], X[test], seed))
    return [judge(ends, y[test]) for ends in found]


def within_subgroups(subgroups: int | None, n_rows: int, seed: int) -> list[float]:
    """Return the percentage that is covered in each subgroup. The smallest is the noisiest."""
    random = np.random.default_rng(seed)
    n = n_rows + N_TEST
    subgroup = random.choice(3, n, p=[0.6, 0.25, 0.15])
    X = np.column_stack([subgroup, random.uniform(0, 4, (n, 5))])
    y = np.sin(2 * X[:, 1]) + np.array([0.2, 0.4, 1.2])[subgroup] * random.normal(size=n)
    model = make_pipeline(StandardScaler(), RegularizationNetworkRegressor())
    search = SRMSearchCV(model, validation_fraction=0.3, subgroups=subgroups)
    low, high = search.fit(X[:n_rows], y[:n_rows]).predict_interval(X[n_rows:]).T
    is_covered = (low <= y[n_rows:]) & (y[n_rows:] <= high)
    return [100 * is_covered[subgroup[n_rows:] == each].mean() for each in range(3)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--samples", type=int, default=30)
    parser.add_argument("--rows", type=int, default=500)
    arguments = parser.parse_args()
    real = [(name, *read(arguments.folder / f"{name}.npz")) for name in arguments.names]
    of_first = ["y below", "above", "its score over boosting's"]
    print("data", *(f'"{name}"' for name in [*SEARCHES][::-1] + of_first), sep=",")
    for name, X, y in [*simulated(), *real]:
        jobs = (delayed(trial)(X, y, arguments.rows, seed) for seed in range(arguments.samples))
        below, above, score = np.array(Parallel(-1)(jobs)).T
        covered = (100 - below - above)[-2::-1]
        cells = [f"{each.mean():.1f} ± {sem(each):.1f}" for each in covered]
        cells += [f"{below[0].mean():.1f}", f"{above[0].mean():.1f}"]
        print(name, *cells, f"{score[0].mean() / score[-1].mean():.2f}", sep=",", flush=True)
    print("\nsearch,60% of the rows,25%,the noisiest 15%")
    for name, subgroups in (("without subgroups", None), ("with subgroups", 0)):
        seeds = range(N_SUBGROUP_SAMPLES)
        jobs = (delayed(within_subgroups)(subgroups, arguments.rows, seed) for seed in seeds)
        covered = np.transpose(Parallel(-1)(jobs))
        print(name, *(f"{each.mean():.1f} ± {sem(each):.1f}" for each in covered), sep=",")


if __name__ == "__main__":
    main()

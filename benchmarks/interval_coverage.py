"""How often ``predict_interval`` holds y, on simulated noise that varies with X and on real data.

    python benchmarks/interval_coverage.py [FOLDER NAME ...] [--samples 30]

It asks for 90%, from 500 rows. Each figure is the mean over the samples, with its standard error.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from datasets import read
from joblib import Parallel, delayed
from scipy.stats import sem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slt_estimators import EpsilonSVR, RegularizationNetworkRegressor, SRMSearchCV

N_ROWS = 500
N_TEST = 3000
SEARCHES = {
    "network, 30% held out": (RegularizationNetworkRegressor(), 0.3),
    "network": (RegularizationNetworkRegressor(), None),
    "EpsilonSVR": (EpsilonSVR(), None),
}


def simulated() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    random = np.random.default_rng(0)
    X = random.uniform(0, 4, (100_000, 3))
    mean = np.sin(2 * X[:, 0])
    yield "growing noise", X, mean + (0.1 + 0.2 * X[:, 1]) * random.normal(size=len(X))
    yield "heavy tails", X, mean + 0.1 * np.exp(mean) * random.standard_t(2, size=len(X))


def trial(X: np.ndarray, y: np.ndarray, search: str, seed: int) -> float:
    """Return the share of new rows that one sample's intervals hold."""
    train, test = np.split(
        np.random.default_rng(seed).permutation(len(y))[: N_ROWS + N_TEST], [N_ROWS]
    )
    machine, fraction = SEARCHES[search]
    model = SRMSearchCV(make_pipeline(StandardScaler(), machine), validation_fraction=fraction)
    with warnings.catch_warnings(action="ignore"):
        low, high = model.fit(X[train], y[train]).predict_interval(X[test]).T
    return float(np.mean((low <= y[test]) & (y[test] <= high)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--samples", type=int, default=30)
    arguments = parser.parse_args()
    real = [(name, *read(arguments.folder / f"{name}.npz")) for name in arguments.names]
    print("data", *(f'"{name}"' for name in SEARCHES), sep=",")
    for name, X, y in [*simulated(), *real]:
        cells = []
        for search in SEARCHES:
            jobs = (delayed(trial)(X, y, search, seed) for seed in range(arguments.samples))
            shares = 100 * np.array(Parallel(-1)(jobs))
            cells.append(f"{shares.mean():.1f} ± {sem(shares):.1f}")
        print(name, *cells, sep=",", flush=True)


if __name__ == "__main__":
    main()

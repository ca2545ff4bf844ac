"""Test error of ``kernel="learned"`` on raw tables, beside CatBoost's defaults and a tuned RBF.

    python benchmarks/accuracy.py FOLDER [NAME ...] [--splits 3]

A file is ``NAME.npz`` with arrays ``X`` and ``y``, or ``NAME.csv.gz`` with y in the column
``target``. y holds classes if it has words, or two values. Each ratio is our error over the
other's, so below 1 we are better. It prints CSV.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from datasets import read
from scipy.stats import gmean
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from slt_estimators import KernelSVC, RegularizationNetworkRegressor, SRMSearchCV

Predict = Callable[[pd.DataFrame], np.ndarray]

#: The training rows of a small table, if it has half as many again; and those of a large one.
SMALL = 700
LARGE = 3000
#: Added to every error rate, so that one row cannot swing a ratio of two tiny ones.
STEADYING = 0.005
#: The recipe was chosen on splits with seeds below this one.
FIRST_SEED = 100


def learned(X: pd.DataFrame, y: np.ndarray, are_classes: bool) -> Predict:
    if are_classes:
        return SRMSearchCV(KernelSVC(kernel="learned")).fit(X, y).predict
    return RegularizationNetworkRegressor(kernel="learned").fit(X, y).predict


def catboost(X: pd.DataFrame, y: np.ndarray, are_classes: bool) -> Predict:
    words = list(X.select_dtypes(exclude="number"))
    make = CatBoostClassifier if are_classes else CatBoostRegressor
    model = make(cat_features=words, verbose=0, allow_writing_files=False)
    gaps = dict.fromkeys(words, "")
    model.fit(X.fillna(gaps), y)
    return lambda T: model.predict(T.fillna(gaps)).ravel()


def tuned_rbf(X: pd.DataFrame, y: np.ndarray, are_classes: bool) -> Predict:
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    machine = KernelSVC() if are_classes else RegularizationNetworkRegressor()
    return SRMSearchCV(make_pipeline(encoder, machine)).fit(X, y).predict


def read_table(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    if path.suffix == ".npz":
        X, y = read(path)
        return pd.DataFrame(X).rename(columns=str), y
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    return frame, frame.pop("target").to_numpy()


def measure(X: pd.DataFrame, y: np.ndarray, n: int, are_classes: bool, seed: int) -> np.ndarray:
    """Return the error and the CPU time of each contender on one split, of shape (3, 2)."""
    train, test = np.split(np.random.default_rng(seed).permutation(len(y))[: n + LARGE], [n])
    found = []
    for contender in (learned, catboost, tuned_rbf):
        began = time.process_time()
        guess = contender(X.iloc[train], y[train], are_classes)(X.iloc[test])
        seconds = time.process_time() - began
        if are_classes:
            found.append((np.mean(guess != y[test]) + STEADYING, seconds))
        else:
            found.append((np.mean((guess - y[test]) ** 2) ** 0.5, seconds))
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--large", nargs="*", default=[], help="also fit these on 3,000 rows, once")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = [*arguments.folder.glob("*.npz"), *arguments.folder.glob("*.csv.gz")]
    by_name = {path.name.partition(".")[0]: path for path in sorted(paths)}
    runs = [(name, SMALL, arguments.splits) for name in arguments.names or by_name]
    runs += [(name, LARGE, 1) for name in arguments.large]

    groups: dict[tuple[int, str], list[tuple[str, np.ndarray]]] = {}
    for name, size, n_splits in runs:
        X, y = read_table(by_name[name])
        are_classes = y.dtype.kind not in "fiu" or len(np.unique(y)) == 2
        y = np.unique(y, return_inverse=True)[1] if are_classes else y.astype(float)
        n = min(size, 2 * len(y) // 3)
        seeds = range(FIRST_SEED, FIRST_SEED + n_splits)
        found = np.mean([measure(X, y, n, are_classes, seed) for seed in seeds], axis=0)
        groups.setdefault((size, "classes" if are_classes else "regression"), []).append(
            (name, found)
        )

    print("task,rows,tables,ratio to CatBoost,tables won,worst,ratio to tuned RBF,worst,CPU ratio")
    for (size, task), results in sorted(groups.items()):
        names = [name for name, _ in results]
        errors, seconds = np.array([found for _, found in results]).T
        cells = [task, f'"up to {size:,}"', len(names)]
        for ratios in errors[0] / errors[1:]:
            cells += [f"{gmean(ratios):.2f}", f"{ratios.max():.2f} ({names[ratios.argmax()]})"]
        cells.insert(4, np.sum(errors[0] < errors[1]))
        print(*cells, f"{seconds[0].sum() / seconds[1].sum():.1f}", sep=",")


if __name__ == "__main__":
    main()

"""Test error of ``kernel="learned"`` on TabArena's tables, over the errors that it publishes.

    python benchmarks/tabarena.py FOLDER [NAME ...]

FOLDER has a ``NAME.csv.gz`` for each table, with the columns ``target`` and ``is_test``, true for
TabArena's first fold. Its ``tables.csv`` has each one's ``name``, ``kind``, ``rows``, its
``categorical`` columns joined by ``|``, and the published errors. It prints CSV.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn import metrics

from slt_estimators import KernelLogisticRegression, RegularizationNetworkRegressor

PUBLISHED = {"catboost_tuned": "tuned CatBoost", "xrfm_tuned": "tuned xRFM", "tabpfn3": "TabPFN-3"}
SIZES = {"up to 3,000": 3000, "up to 15,000": 15_000, "up to 150,000": np.inf}


def our_error(path: Path, kind: str, categorical: str) -> float:
    table = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
    y = table.pop("target")
    is_test = table.pop("is_test").astype(bool)
    for name in table.columns.intersection(categorical.split("|")):
        table[name] = table[name].astype("category")
    make = RegularizationNetworkRegressor if kind == "regression" else KernelLogisticRegression
    model = make(kernel="learned", n_centers="auto").fit(table[~is_test], y[~is_test])
    X, y = table[is_test], y[is_test]
    if kind == "regression":
        return metrics.root_mean_squared_error(y, model.predict(X))
    if kind == "binary":
        return 1 - metrics.roc_auc_score(y, model.decision_function(X))
    return metrics.log_loss(y, model.predict_proba(X), labels=model.classes_)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    tables = pd.read_csv(arguments.folder / "tables.csv", index_col="name", keep_default_na=False)
    tables = tables.loc[arguments.names or tables.index]
    tables["ours"] = [
        our_error(arguments.folder / f"{row.Index}.csv.gz", row.kind, row.categorical)
        for row in tables.itertuples()
    ]
    ratios = tables[["ours", *PUBLISHED]].div(tables["catboost"], axis=0)
    sizes = pd.cut(tables["rows"], [0, *SIZES.values()], labels=list(SIZES))
    print("rows,tables,ours,our worst", *PUBLISHED.values(), sep=",")
    for size, group in ratios.groupby(sizes, observed=True):
        ours, *others = (f"{each:.2f}" for each in gmean(group))
        print(f'"{size}"', len(group), ours, f"{group['ours'].max():.2f}", *others, sep=",")


if __name__ == "__main__":
    main()

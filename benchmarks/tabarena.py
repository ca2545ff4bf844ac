"""Test error of the learned kernel and of a blend on TabArena, over its published errors.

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
from sklearn.base import BaseEstimator

from slt_estimators import SRMSearchCV, table_models

PUBLISHED = {"catboost_tuned": "tuned CatBoost", "xrfm_tuned": "tuned xRFM", "tabpfn3": "TabPFN-3"}
SIZES = {"up to 3,000": 3000, "up to 15,000": 15_000, "up to 150,000": np.inf}


def our_errors(path: Path, kind: str, categorical: str) -> list[float]:
    """Return that of one fit, and that of the blend."""
    table = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
    y = table.pop("target")
    is_test = table.pop("is_test").astype(bool)
    for name in table.columns.intersection(categorical.split("|")):
        table[name] = table[name].astype("category")
    models = table_models("regression" if kind == "regression" else "classification")
    scoring = None if kind == "regression" else "neg_log_loss"
    contenders = models[0], SRMSearchCV(models, blend=True, scoring=scoring)
    return [
        error(each.fit(table[~is_test], y[~is_test]), kind, table[is_test], y[is_test])
        for each in contenders
    ]


def error(model: BaseEstimator, kind: str, X: pd.DataFrame, y: pd.Series) -> float:
    if kind == "regression":
        return metrics.root_mean_squared_error(y, model.predict(X))
    if kind == "binary":
        return 1 - metrics.roc_auc_score(y, model.predict_proba(X)[:, 1])
    return metrics.log_loss(y, model.predict_proba(X), labels=model.classes_)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    tables = pd.read_csv(arguments.folder / "tables.csv", index_col="name", keep_default_na=False)
    tables = tables.loc[arguments.names or tables.index]
    tables[["ours", "blend"]] = [
        our_errors(arguments.folder / f"{row.Index}.csv.gz", row.kind, row.categorical)
        for row in tables.itertuples()
    ]
    ratios = tables[["ours", "blend", *PUBLISHED]].div(tables["catboost"], axis=0)
    sizes = pd.cut(tables["rows"], [0, *SIZES.values()], labels=list(SIZES))
    print("rows,tables,ours,our worst,blend,its worst", *PUBLISHED.values(), sep=",")
    for size, group in ratios.groupby(sizes, observed=True):
        ours, blend, *others = (f"{each:.2f}" for each in gmean(group))
        worst, of_blend = (f"{group[name].max():.2f}" for name in ("ours", "blend"))
        print(f'"{size}"', len(group), ours, worst, blend, of_blend, *others, sep=",")


if __name__ == "__main__":
    main()

"""Test error and time of a monotone learned kernel, beside monotone boosting and a free fit.

    python benchmarks/monotone.py FOLDER

FOLDER has a ``NAME.csv.gz`` for each table below, with y in the column ``target``. Up to 2,000 rows
train, and the others test. The error is 1 - AUC or the RMSE. It prints CSV.
"""

from __future__ import annotations

import sys
import time
import warnings
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from tabarena import error

from slt_estimators import KernelLogisticRegression, RegularizationNetworkRegressor

SIGNS = {
    "credit": {"Seniority": 1, "Income": 1, "Assets": 1, "Amount": -1, "Expenses": -1},
    "churn": {"number_customer_service_calls": 1, "total_day_minutes": 1},
    "attrition": {"DistanceFromHome": 1, "MonthlyIncome": -1, "TotalWorkingYears": -1},
    "ames": {"Gr_Liv_Area": 1, "Lot_Area": 1, "Total_Bsmt_SF": 1, "Year_Built": 1},
    "diamonds": {"carat": 1},
    "wage": {"year": 1},
}
BOOSTING = {"learning_rate": 0.04, "max_iter": 400, "max_leaf_nodes": 12, "n_iter_no_change": 20}


def compare(path: Path, signs: dict[str, int]) -> list[float]:
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    y = table.pop("target")
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    n_rows = min(2000, 2 * len(y) // 3)
    X, T, y, t = train_test_split(table, y, train_size=n_rows, random_state=0)
    kind = "binary" if y.nunique() == 2 else "regression"
    ours = KernelLogisticRegression if kind == "binary" else RegularizationNetworkRegressor
    peer = HistGradientBoostingClassifier if kind == "binary" else HistGradientBoostingRegressor
    models = (  # Each of ours has its own seed, or the second would remember the first's kernel.
        ours(kernel="learned", monotonic_cst=signs, random_state=0),
        ours(kernel="learned", random_state=1),
        peer(monotonic_cst=signs, early_stopping=True, random_state=0, **BOOSTING),
    )
    errors, seconds = [], []
    for model in models:
        began = time.perf_counter()
        model.fit(X, y)
        seconds.append(time.perf_counter() - began)
        errors.append(error(model, kind, T, t))
    return [errors[0] / errors[2], errors[0] / errors[1], seconds[0] / seconds[1]]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("table,error over monotone boosting's,over a free fit's,time over a free fit's")
    for name, signs in SIGNS.items():
        ratios = compare(Path(sys.argv[1]) / f"{name}.csv.gz", signs)
        print(name, *(f"{each:.2f}" for each in ratios), sep=",", flush=True)

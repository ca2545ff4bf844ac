"""Fit two raw tables with no pipeline and no grid, and print their guarantees. It needs pandas."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from slt_estimators import KernelLogisticRegression, RegularizationNetworkRegressor, SRMSearchCV

# Made-up flats, with words, a flag, gaps, and a column that does not matter.
random = np.random.default_rng(0)
flats = pd.DataFrame(
    {
        "district": random.choice(["centre", "harbour", "suburb"], 600),
        "area": random.uniform(25, 140, 600),
        "has_lift": random.random(600) < 0.5,
        "floor": np.where(random.random(600) < 0.1, np.nan, random.integers(8, size=600)),
        "listing": random.integers(100_000, size=600),
    }
)
rent = flats["area"] * flats["district"].map({"centre": 18, "harbour": 14, "suburb": 10})
rent += 40 * flats["floor"].fillna(0) * flats["has_lift"] + random.normal(0, 60, 600)

tumours, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)

for title, machine, metric, table, target in [
    ("Rents", RegularizationNetworkRegressor(kernel="learned"), "R2", flats, rent),
    ("Tumours", KernelLogisticRegression(kernel="learned"), "accuracy", tumours, is_benign),
]:
    X, X_test, y, y_test = train_test_split(table, target, random_state=0)
    search = SRMSearchCV(machine, validation_fraction=0.25).fit(X, y)
    importances = pd.Series(search.best_estimator_.feature_importances_, X.columns)

    print(title)
    print(f"  winner: {search.best_estimator_}")
    print(f"  leading columns: {', '.join(importances.nlargest(3).index)}")
    print(f"  test {metric}: {search.score(X_test, y_test):.3f}")
    print(f"  {search.risk_bound_}")

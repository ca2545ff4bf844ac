"""Predict rents from a table as it is, and see what the kernel learned."""

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.metrics import PredictionErrorDisplay
from sklearn.model_selection import train_test_split

from slt_estimators import RegularizationNetworkRegressor
from slt_estimators.plot import FeatureImportanceDisplay

random = np.random.default_rng(0)
age = random.uniform(0, 100, 500)
table = pd.DataFrame(
    {
        "heating": random.choice(["gas", "electric", None], 500),
        "age": np.where(random.random(500) < 0.03, 9999, age),  # a code for "unknown"
        "area": random.lognormal(4.2, 0.3, 500),
        "has_garden": random.random(500) < 0.3,
        "postcode": random.choice([f"P{i}" for i in range(200)], 500),
    }
)
rent = table["area"] * (9 + ((age - 50) / 30) ** 2) + 150 * table["has_garden"]
rent += 80 * (table["heating"] == "gas") + random.normal(0, 30, 500)

X, X_test, y, y_test = train_test_split(table, rent, random_state=0)
model = RegularizationNetworkRegressor(kernel="learned").fit(X, y)
score = model.score(X_test.assign(postcode="never seen"), y_test)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
FeatureImportanceDisplay.from_estimator(model, ax=left)
PredictionErrorDisplay.from_estimator(model, X_test, y_test, kind="actual_vs_predicted", ax=right)
figure.suptitle(f"R2 on new rows: {score:.2f}")
pyplot.show()

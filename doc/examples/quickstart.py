"""Tune a classifier and a regressor with no grid, and print their certificates."""

from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slt_estimators import KernelSVC, RegularizationNetworkRegressor, SRMSearchCV

for load, machine, metric in [
    (load_breast_cancer, KernelSVC(), "accuracy"),
    (load_diabetes, RegularizationNetworkRegressor(), "R2"),
]:
    X, X_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
    model = make_pipeline(StandardScaler(), machine)
    search = SRMSearchCV(model, validation_fraction=0.25).fit(X, y)

    print(load.__name__.removeprefix("load_"))
    print(f"  winner: {search.best_estimator_[-1]}")
    print(f"  test {metric}: {search.score(X_test, y_test):.3f}")
    print(f"  {search.risk_bound_}")

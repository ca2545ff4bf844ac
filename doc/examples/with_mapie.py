"""Wrap a tuned regressor in MAPIE's conformal prediction intervals."""

from mapie.regression import SplitConformalRegressor
from sklearn.datasets import make_friedman1

from slt_estimators import RegularizationNetworkRegressor, SRMSearchCV

X, y = make_friedman1(2000, noise=1.0, random_state=0)
search = SRMSearchCV(RegularizationNetworkRegressor()).fit(X[:500], y[:500])

mapie = SplitConformalRegressor(search, confidence_level=0.9).conformalize(X[500:1000], y[500:1000])
low, high = mapie.predict_interval(X[1000:])[1][:, :, 0].T
score = ((low <= y[1000:]) & (y[1000:] <= high)).mean()
print(f"The 90% intervals cover {score:.1%} of the test rows.")

"""Explain a search's predictions with SHAP."""

import shap
from sklearn.datasets import load_diabetes

from slt_estimators import RegularizationNetworkRegressor, SRMSearchCV

X, y = load_diabetes(return_X_y=True, as_frame=True)
search = SRMSearchCV(RegularizationNetworkRegressor()).fit(X, y)

explainer = shap.KernelExplainer(search.predict, shap.sample(X, 20))
values = explainer.shap_values(X[:5], nsamples=200, silent=True)  # one for each row and column
score = abs(explainer.expected_value + values.sum(axis=1) - search.predict(X[:5])).max()

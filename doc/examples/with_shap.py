"""Hand a search's contributions to SHAP's plots, and let SHAP explain a kernel that has none."""

import shap
from sklearn.datasets import load_diabetes

from slt_estimators import RegularizationNetworkRegressor, SRMSearchCV

X, y = load_diabetes(return_X_y=True, as_frame=True)
search = SRMSearchCV(RegularizationNetworkRegressor()).fit(X, y)

parts = search.contributions(X)
explanation = shap.Explanation(parts[:, :-1], parts[:, -1], X.values, feature_names=X.columns)
shap.plots.beeswarm(explanation, show=False)

model = RegularizationNetworkRegressor(kernel="matern").fit(X, y)
explainer = shap.KernelExplainer(model.predict, shap.sample(X, 20))
values = explainer.shap_values(X[:5], nsamples=200, silent=True)  # one for each row and column
score = abs(explainer.expected_value + values.sum(axis=1) - model.predict(X[:5])).max()

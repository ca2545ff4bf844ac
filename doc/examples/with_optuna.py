"""Tune a pipeline with Optuna."""

from optuna_integration import OptunaSearchCV
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slt_estimators import KernelSVC, search_space

X, y = load_breast_cancer(return_X_y=True)
model = make_pipeline(StandardScaler(), KernelSVC())
space = search_space(model, X, y, library="optuna")
search = OptunaSearchCV(model, space, n_trials=15, random_state=0).fit(X, y)
score = search.best_score_
print(search.best_params_, score)

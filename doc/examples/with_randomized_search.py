"""Sample the search space with RandomizedSearchCV."""

from sklearn.datasets import load_diabetes
from sklearn.model_selection import RandomizedSearchCV

from slt_estimators import EpsilonSVR, search_space

X, y = load_diabetes(return_X_y=True)
space = search_space(EpsilonSVR(), X, y)  # in the units of X and y
search = RandomizedSearchCV(EpsilonSVR(), space, n_iter=20, random_state=0).fit(X, y)
score = search.best_score_
print(search.best_params_, score)

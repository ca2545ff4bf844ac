import numpy as np
from sklearn.base import RegressorMixin

from slt_estimators._machines.penalised import PenalisedMachine
from slt_estimators._machines.spec import SVM_C, Loss
from slt_estimators._machines.storage import SupportVectors
from slt_estimators._problems.losses.regression import RegressionProblem


def pinball(y, predictions):
    errors = y - predictions
    return np.maximum(0.75 * errors, -0.25 * errors)


def pinball_of_a_constant(y, weight):
    return np.average(pinball(y, np.quantile(y, 0.75, axis=0)), axis=0, weights=weight)


class UpperQuartile(RegressorMixin, PenalisedMachine):
    _storage = SupportVectors
    _penalty = SVM_C

    # A real machine takes these as parameters too.
    degree = 3
    coef0 = 0.0
    lam = max_norm = n_centers = n_jobs = random_state = None
    fit_intercept = True
    verbose = False
    max_iter = -1
    cache_size = 1024

    def __init__(self, *, C=1.0, kernel="rbf", gamma="scale", tol=1e-3):
        self._keep_arguments(locals())

    def _state_problem(self, spec, training, targets):
        return RegressionProblem(spec, training, targets, quantile=0.75)

    def _spec(self):
        return self._usual_spec(Loss(pinball, pinball_of_a_constant))

    def predict(self, X):
        return self._evaluate(self._queries(X))[:, 0]

    def score(self, X, y):
        Y = np.reshape(y, (-1, 1))
        return 1 - pinball(Y, self.predict(X)[:, None]).mean() / pinball_of_a_constant(Y, None)[0]

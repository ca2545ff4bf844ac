"""Add KernelSVC to FLAML as a custom learner."""

from flaml import AutoML
from flaml.automl.model import SKLearnEstimator
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from slt_estimators import KernelSVC, search_space

X, y = load_wine(return_X_y=True)
X = scale(X)


class KernelLearner(SKLearnEstimator):
    def __init__(self, task="classification", **config):
        super().__init__(task, **config)
        self.estimator_class = KernelSVC
        self.params["probability"] = True  # FLAML's default metrics read predict_proba

    @classmethod
    def search_space(cls, **info):
        return search_space(KernelSVC(), X, y, library="flaml")


automl = AutoML()
automl.add_learner("kernel", KernelLearner)
automl.fit(X, y, task="classification", estimator_list=["kernel"], max_iter=10, seed=0, verbose=0)
score = automl.best_loss
print(automl.best_config, score)

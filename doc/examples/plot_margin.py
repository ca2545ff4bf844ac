"""A classifier's margin and a regressor's tube, with their support vectors."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import make_moons

from slt_estimators import EpsilonSVR, KernelSVC
from slt_estimators.plot import MarginDisplay

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")

X, y = make_moons(200, noise=0.2, random_state=0)
MarginDisplay.from_estimator(KernelSVC(C=10, gamma=1).fit(X, y), X, y, ax=left)

random = np.random.default_rng(0)
X = random.uniform(-8, 8, (120, 1))
y = np.sinc(X[:, 0] / np.pi) + random.normal(0, 0.08, len(X))
MarginDisplay.from_estimator(EpsilonSVR(gamma=0.1).fit(X, y), X, y, ax=right)
pyplot.show()

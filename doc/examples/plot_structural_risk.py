"""The cut-off along a structure, and the lattice that a search without a grid visits."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import make_moons

from slt_estimators import KernelSVC, SRMSearchCV
from slt_estimators.plot import StructuralRiskDisplay

X, y = make_moons(4000, noise=0.2, random_state=0)
figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")

polynomial = KernelSVC(kernel="poly", gamma=0.5, coef0=1, C=10)
by_degree = SRMSearchCV(polynomial, {"degree": np.arange(1, 9)}, criterion="vc").fit(X, y)
StructuralRiskDisplay.from_search(by_degree, ax=left)

automatic = SRMSearchCV().fit(X[:500], y[:500])
StructuralRiskDisplay.from_search(automatic, ax=right)
pyplot.show()

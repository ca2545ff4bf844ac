"""The network's predictive spread, and the basis functions that weight each observation."""

import numpy as np
from matplotlib import pyplot

from slt_estimators import RegularizationNetworkRegressor

random = np.random.default_rng(0)
X = np.sort(np.r_[random.uniform(0, 4, 25), random.uniform(7, 10, 15)])[:, None]
y = np.sin(X[:, 0]) + random.normal(0, 0.15, len(X))
model = RegularizationNetworkRegressor(alpha=0.05, gamma=0.5).fit(X, y)

grid = np.linspace(-1, 11, 300)
mean, std = model.predict(grid[:, None], return_std=True)
figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.fill_between(grid, mean - 2 * std, mean + 2 * std, alpha=0.2)
left.plot(grid, mean, X, y, "k.")
left.set(xlabel="x", title="Prediction and two standard deviations")
right.plot(grid, model.basis_functions(grid[:, None])[:, 6::14])
right.set(xlabel="x", title="Basis functions of three rows")
pyplot.show()

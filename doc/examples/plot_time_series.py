"""Forecast a day ahead from the last week, with a range around each forecast."""

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slt_estimators import RegularizationNetworkRegressor, SRMSearchCV
from slt_estimators.plot import IntervalDisplay

days = pd.date_range("2020-01-01", periods=800)
level = 100 + 40 * np.sin(np.arange(800) / 12)
demand = pd.Series(level * np.random.default_rng(0).normal(1, 0.05, 800), days)
lags = pd.DataFrame({f"{lag} days ago": demand.shift(lag) for lag in range(1, 8)}).dropna()
past, future = lags[:-150], lags[-150:]

model = make_pipeline(StandardScaler(), RegularizationNetworkRegressor())
search = SRMSearchCV(model, cv=TimeSeriesSplit(3)).fit(past, demand[past.index])

truth = demand[future.index]
low, high = search.predict_interval(future, coverage=0.9).T
score = np.mean((low <= truth) & (truth <= high))

IntervalDisplay.from_search(search, future, truth, x=future.index)
pyplot.show()

"""Searches for quantiles, and for amounts that are nearly always 0."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import QuantileRegressor, Ridge

from slt_estimators import KernelQuantileRegressor, KernelTweedieRegressor, SRMSearchCV

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0, 3, (4000, 2))
Y = X[:, 0] + 2 * RANDOM.exponential(size=4000)


@pytest.mark.parametrize("blend", [False, True])
@pytest.mark.slow
def test_a_list_of_quantile_models_is_ranked_by_their_loss(blend):
    boosting = HistGradientBoostingRegressor(loss="quantile", quantile=0.9, max_iter=20)
    families = [KernelQuantileRegressor(0.9), QuantileRegressor(quantile=0.9, alpha=0), boosting]
    search = SRMSearchCV(families, blend=blend).fit(X[:400], Y[:400])
    assert np.mean(Y[400:] <= search.predict(X[400:])) == pytest.approx(0.9, abs=0.05)


def test_a_quantile_and_a_mean_share_no_score():
    with pytest.raises(ValueError, match=r"0.9 quantile and the mean.*Pass scoring"):
        SRMSearchCV([KernelQuantileRegressor(0.9), Ridge()]).fit(X, Y)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("options", [{"time_limit": 1e-3}, {"time_limit": 1}, {"criterion": "cv"}])
def test_every_sample_and_fold_has_some_of_the_rare_claims(options):
    y = np.where(np.arange(4000) < 3, 1000 * Y, 0)
    search = SRMSearchCV(KernelTweedieRegressor(n_centers=20), {"C": [0.001, 0.01]}, **options)
    assert search.fit(X, y).predict(X).min() > 0
    assert options.get("time_limit") or np.isfinite(search.cv_results_["mean_test_score"]).all()

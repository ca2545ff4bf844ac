"""What a learned kernel finds, what it costs, and how a search uses it."""

import tracemalloc
import warnings

import numpy as np
import pytest
from helpers import Network
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.feature_selection import SelectFromModel
from sklearn.utils.estimator_checks import check_estimator

from slt_estimators import (
    EpsilonSVR,
    KernelLogisticRegression,
    KernelPoissonRegressor,
    KernelQuantileRegressor,
    KernelSVC,
    KernelTweedieRegressor,
    RegularizationNetworkClassifier,
    SRMSearchCV,
)
from slt_estimators._learning import learner
from slt_estimators.kernels import LearnedKernel

X, y = make_friedman1(200, 12, noise=0.5, random_state=0)
T, t = make_friedman1(1000, 12, noise=0.5, random_state=1)


@pytest.fixture(scope="module")
def fitted():
    return Network(kernel="learned").fit(X, y)


@pytest.fixture
def lessons(monkeypatch, learnings):
    """The number of rows in each run of learning."""
    sizes = []
    original = learner.learn_kernel

    def counted(options, examples, *rest):
        sizes.append(len(examples.features))
        return original(options, examples, *rest)

    monkeypatch.setattr(learner, "learn_kernel", counted)
    return sizes


@pytest.mark.parametrize(
    "make",
    [
        Network,
        EpsilonSVR,
        KernelSVC,
        KernelLogisticRegression,
        pytest.param(KernelQuantileRegressor, marks=pytest.mark.slow),
        pytest.param(RegularizationNetworkClassifier, marks=pytest.mark.slow),
        pytest.param(KernelPoissonRegressor, marks=pytest.mark.slow),
        pytest.param(KernelTweedieRegressor, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_check_estimator(make):
    check_estimator(make(kernel=LearnedKernel(4, 60)))


def test_it_finds_the_columns_that_matter(fitted):
    assert fitted.score(T, t) > 0.97 > 0.9 > SRMSearchCV(Network()).fit(X, y).score(T, t)
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    chosen = SelectFromModel(fitted, threshold=0.02, prefit=True).get_support(indices=True)
    assert chosen.tolist() == [0, 1, 2, 3, 4]
    assert not hasattr(Network().fit(X, y), "feature_importances_")


def test_importances_are_the_sizes_of_the_effects_despite_curves_and_sentinels():
    rows = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    effects = np.c_[2 * rows[:, 0], np.cos(4 * rows[:, 1]), 0 * rows[:, 2]]
    rows[:8, 1], effects[:8, 1] = 9999, 0
    found = Network(kernel="learned").fit(rows, effects.sum(axis=1)).feature_importances_
    assert_allclose(found, effects.std(axis=0) / effects.std(axis=0).sum(), atol=0.06)


@pytest.mark.parametrize("edges", [[14], pytest.param([10, 14, 18], marks=pytest.mark.slow)])
def test_it_helps_a_classifier(edges):
    gains = []
    for seed in (2, 3):
        rows, values = make_friedman1(200, 12, noise=0.5, random_state=seed)
        learned, rbf = (
            SRMSearchCV(KernelSVC(kernel=kernel)).fit(rows, np.digitize(values, edges))
            for kernel in ("learned", "rbf")
        )
        gains.append(learned.score(T, np.digitize(t, edges)) - rbf.score(T, np.digitize(t, edges)))
        assert learned.cv_results_["param_C"].tolist() == [0.5, 1, 2]
    assert np.mean(gains) > 0.03


def test_the_result_is_a_fixed_positive_semidefinite_kernel(fitted):
    K = fitted.kernel_(X, X)
    assert np.linalg.eigvalsh(K)[0] > -1e-10 * K.max()
    assert_allclose(fitted.kernel_.diag(X), K.diagonal())
    assert_allclose(
        fitted.kernel_(T, X) @ fitted.dual_coef_ + fitted.intercept_, fitted.predict(T), atol=1e-6
    )
    assert_allclose(Network(kernel=clone(fitted.kernel_)).fit(X, y).predict(T), fitted.predict(T))
    assert Network(kernel=fitted.kernel_ + 1).fit(X, y).score(T, t) > 0.97


def test_alpha_of_one_is_about_the_best_whatever_the_weights(fitted):
    scores = [
        Network(alpha, kernel=fitted.kernel_).fit(X, y).score(T, t) for alpha in (1 / 16, 1, 16)
    ]
    assert scores[1] > max(scores) - 0.003
    heavy = Network(kernel="learned").fit(X, y, sample_weight=1000)
    assert_allclose(heavy.predict(T), fitted.predict(T), atol=1e-5)


def test_units_sentinels_and_the_order_of_the_rows_do_not_matter(fitted):
    units = 10.0 ** np.linspace(-150, 150, 12)
    rescaled = Network(kernel="learned").fit(((X + 3) * units)[::-1], 1e-9 * y[::-1])
    assert np.std(1e9 * rescaled.predict((T + 3) * units) - fitted.predict(T)) < 0.02 * y.std()
    spoilt = X.copy()
    spoilt[[0, 1], [0, 3]] = 9999
    assert Network(kernel="learned").fit(spoilt, y).score(T, t) > 0.94


def test_rows_and_classes_without_weight_teach_nothing():
    labels = np.where(np.arange(200) % 3, y > 14, 2)
    model = KernelSVC(kernel=LearnedKernel(10))
    expected = clone(model).fit(X[labels < 2], labels[labels < 2]).feature_importances_
    assert_allclose(clone(model).fit(X, labels, labels < 2).feature_importances_, expected)
    assert_allclose(
        model.set_params(class_weight={2: 0}).fit(X, labels).feature_importances_, expected
    )


def test_each_target_has_a_say_whatever_its_units():
    Y = np.c_[1e6 * X[:, 7], np.sin(5 * X[:, 9]), np.ones(200)]
    importances = Network(kernel=LearnedKernel(20)).fit(X, Y).feature_importances_
    assert importances[[7, 9]].min() > 0.15


@pytest.mark.parametrize("shape", [(20, 3), (150, 20), (50, 2000)])
@pytest.mark.parametrize("seed", range(2))
def test_noise_is_not_fitted(shape, seed):
    random = np.random.default_rng(seed)
    model = Network(kernel="learned").fit(random.normal(size=shape), random.normal(size=shape[0]))
    assert model.predict(random.normal(size=(300, shape[1]))).std() < 0.4


def test_collinear_channels_do_as_well_as_with_a_tuned_rbf():
    random = np.random.default_rng(0)
    sources = random.normal(size=(600, 4))
    bands = np.exp(-((np.linspace(0, 1, 60) - random.random((4, 1))) ** 2) / 0.05)
    rows = (sources * [10, 1, 0.3, 0.1]) @ bands + 1e-3 * random.normal(size=(600, 60))
    target = sources[:, 2] + 0.1 * random.normal(size=600)
    learned, rbf = (
        np.std(model.fit(rows[:100], target[:100]).predict(rows[100:]) - target[100:])
        for model in (Network(kernel="learned"), SRMSearchCV(Network()))
    )
    assert learned < 1.15 * rbf


def test_candidates_share_a_kernel_and_folds_do_not(lessons):
    model = KernelSVC(kernel=LearnedKernel(3))
    search = SRMSearchCV(model).fit(X, y > 14)
    assert lessons == [200] + [150] * 4
    assert "learned" in search.risk_bound_.reason
    assert not search.risk_bound_.certified
    lessons.clear()
    search = SRMSearchCV(model, {"C": [1, 10]}, cv=4, validation_fraction=0.2).fit(X, y > 14)
    assert lessons == [120] * 4 + [160]
    assert search.risk_bound_.certified
    again = clone(model).set_params(**search.best_params_)
    kept = np.delete(np.arange(200), search.validation_indices_)
    assert_allclose(
        again.fit(X[kept], y[kept] > 14).decision_function(T), search.decision_function(T)
    )


def test_a_grid_reaches_its_options():
    search = SRMSearchCV(Network(kernel=LearnedKernel()), {"kernel__n_steps": [0, 20]}, cv=2)
    assert search.fit(X, y).best_params_ == {"kernel__n_steps": 20}
    with pytest.raises(ValueError, match="n_steps"):
        Network(kernel=LearnedKernel(-1)).fit(X, y)


@pytest.mark.parametrize("shape", [(30_000, 6), (300, 1500)])
@pytest.mark.slow
def test_learning_stays_within_cache_size(shape, lessons):
    rows = np.random.default_rng(0).normal(size=shape)
    model = Network(kernel=LearnedKernel(2), n_centers=20, cache_size=16)
    tracemalloc.start()
    model.fit(rows, rows[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 2**20 + 100 * len(rows)
    assert lessons[0] <= 10_000


def test_verbose_shows_the_learning(capsys):
    Network(kernel=LearnedKernel(2), verbose=1).fit(X, y)
    assert "learning the kernel" in capsys.readouterr().out


@pytest.mark.parametrize("make", [Network, KernelPoissonRegressor])
def test_a_gross_target_is_named(make):
    with pytest.warns(UserWarning, match="y holds 9999 in 1 of 200 rows, first in row 7"):
        make(kernel=LearnedKernel(2)).fit(X, np.where(np.arange(200) == 7, 9999, y))
    with warnings.catch_warnings(action="error"):
        make(kernel=LearnedKernel(2)).fit(X, np.exp(y / 5))


def test_a_fixed_kernel_keeps_a_gross_target_and_names_it():
    kernel = Network(kernel=LearnedKernel(2)).fit(X, y).kernel_
    with pytest.warns(UserWarning, match="y holds 9999 in row 7"):
        model = Network(kernel=kernel).fit(X, np.where(np.arange(200) == 7, 9999, y))
    assert model.predict(X[7:8]) > 100

import dataclasses
import math

import numpy as np
import pytest
from helpers import A_X, A_Y, B_X, B_Y, Network, gaussian, solved, wave
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from slt_estimators import KernelSVC, bounds
from slt_estimators._search.criteria.criteria import FACTORS
from slt_estimators.bounds import _kernel_bounds as parts
from slt_estimators.bounds._result import kl_inverse, lattice_weight

TREE, RELU = bounds.tree_log_growth(4, 10, 1000), bounds.relu_log_growth([4, 3, 1], 10_000)
RAMP = np.r_[np.zeros(100), np.ones(900)]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (lattice_weight(0) * lattice_weight(-3), 0.011111),
        (sum(map(lattice_weight, range(-200_000, 200_000))), 1),
        (kl_inverse(0.1, 0.05), 0.220079),
        (kl_inverse(0, 0.05), 0.048771),
        (bounds.vc_bound(0.1, 1000, 10).upper, 0.447094),
        (bounds.vc_bound(0.1, 1000, 10).lower, 0),
        (bounds.vc_bound(0.5, 1000, 10).lower, 0.5 - 0.259548),
        (bounds.vc_bound(0.1, 1000, 10, n_candidates=20).upper, 0.459690),
        (bounds.vc_bound(0, 100, 600).upper, 1),
        (
            bounds.holdout_loss_bound(0.1, 200, n_candidates=20, inequality="hoeffding").upper,
            0.222387,
        ),
        (bounds.holdout_loss_bound(0.1, 200, n_candidates=20).upper, 0.188829),
        (bounds.holdout_bound(20, 200, n_candidates=20).upper, 0.173513),
        (bounds.holdout_bound(0, 100).upper, 0.029513),
        (bounds.holdout_bound(100, 100).upper, 1),
        (bounds.bounded_loss_bound(0.4, 1000, 10, max_loss=4).upper, 1.788377),
        (bounds.regression_factor(100, 10), 2.465345),
        (bounds.regression_factor(100, 79.33), math.inf),
        (bounds.linear_vc_dimension(10), 11),
        (bounds.polynomial_vc_dimension(10, 3), 286),
        (bounds.polynomial_vc_dimension(10, 3, homogeneous=True), 221),
        (bounds.enclosing_radius(gaussian(A_X, A_X, 0.25)) ** 2, 0.657532),
        (bounds.enclosing_radius(np.outer([1, 2, 3, 9], [1, 2, 3, 9])), 4),
        (bounds.radius_margin_dimension(0.8, 3), 7),
        (bounds.radius_margin_dimension(0.8, 3, dimension=2), 3),
        (TREE, 34.093989),
        (bounds.vc_bound(0.1, 1000, log_growth=TREE, n_candidates=20).upper, 0.336137),
        (RELU, 328.755762),
        (bounds.vc_bound(0.1, 10_000, log_growth=RELU).upper, 0.299912),
        (0.1 + sum(parts._rademacher_terms(8, 2000, 1000, 0.05)), 0.649732),
        (bounds.rademacher_bound(RAMP, 4, 2000).upper, 0.649732),
        (bounds.rademacher_regression_bound(np.full(1000, 0.2), 3.9, 2000, 1).upper, 0.749732),
        (bounds.compression_bound(100, 1000).upper, 0.131595),
        (bounds.compression_bound(100, 1000, n_candidates=100).upper, 0.146114),
        (bounds.compression_bound(20, 200).upper, 0.172065),
        (bounds.compression_bound(0, 100).upper, 0.043865),
        (bounds.compression_bound(100, 100).upper, 1),
        (parts.gibbs_bound(0.1, 5**2 / 2, 1000, 0.05), 0.169664),
        (FACTORS["gcv"](100, 10), 1.234568),
        (FACTORS["fpe"](100, 10), 1.222222),
        (FACTORS["mdl"](100, 10), 1.584893),
    ],
)
def test_known_values(found, expected):
    assert found == pytest.approx(expected, abs=1e-5)


def test_gibbs_error_of_an_svm():
    model = KernelSVC(C=2, gamma=0.25, tol=1e-10).fit(B_X, B_Y)
    margins = (
        B_Y * model.decision_function(B_X) / np.hypot(model.rkhs_norm_, model.intercept_) / 2**0.5
    )
    assert parts.gibbs_error(margins, 3) == pytest.approx(0.254888, abs=1e-5)


def test_posterior_of_a_network():
    model = Network(0.5, gamma=0.25, fit_intercept=False)
    posterior = solved(model, A_X, A_Y).posterior(0.5)
    assert (posterior.divergence + model.rkhs_norm_**2 / 0.5) / 2 == pytest.approx(
        3.170612, abs=1e-5
    )
    rate = parts.gibbs_miss_rate(A_Y - model.predict(A_X), np.sqrt(0.5 * posterior.variance), 0.5)
    assert rate == pytest.approx(0.236292, abs=1e-5)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("options", "d"),
    [({}, 2), ({"n_centers": 30}, 2), ({"kernel": "linear"}, 2), ({"kernel": "linear"}, 50)],
)
def test_posterior_against_the_eigenvalues(options, d, intercept):
    X, y = wave(30, d)
    model = Network(0.5, gamma=0.5, fit_intercept=intercept, **options)
    posterior = solved(model, X + 3, y).posterior(0.5)
    e, U = np.linalg.eigh(model.kernel_(X + 3) + intercept)
    assert posterior.divergence == pytest.approx(
        (np.log1p(e / 0.5) - e / (e + 0.5)).sum(), rel=1e-6
    )
    np.testing.assert_allclose(posterior.variance, 0.5 * U**2 @ (e / (e + 0.5)), rtol=1e-6)


@given(st.integers(1, 10**6), st.floats(0, 0.999), st.floats(1, 1e12))
def test_compression_solves_its_equation(n, share, factor):
    s, delta = int(share * n), 0.05 / factor
    t = bounds.compression_bound(s, n, n_candidates=factor).upper
    assert bounds.holdout_bound(s, n, n_candidates=factor).upper <= t + 1e-12
    if t < 1 - 1e-6:
        assert delta * binom.sf(s, n, t) == pytest.approx(
            t * n * binom.pmf(s, n, t), rel=1e-4, abs=0
        )


def test_result_is_frozen_and_reads_as_a_sentence():
    bound = bounds.holdout_bound(20, 200)
    assert str(bound).startswith(
        "With 95% confidence, the error rate on new data like this is at most 14.2%"
    )
    assert "no better than a constant" in str(bounds.holdout_bound(50, 100))
    assert str(bounds.vc_bound(0.1, 100, 50)).startswith("Nothing could be certified")
    with pytest.raises(dataclasses.FrozenInstanceError):
        bound.upper = 0


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bounds.vc_bound(1.5, 10, 2), "empirical_risk"),
        (lambda: bounds.vc_bound(0.1, 10), "vc_dimension"),
        (lambda: bounds.vc_bound(0.1, 10, -1), "vc_dimension"),
        (lambda: bounds.holdout_bound(11, 10), "n_errors"),
        (lambda: bounds.holdout_bound(1, 10, confidence_level=95), "confidence_level"),
        (lambda: bounds.compression_bound(0, 0), "n_samples"),
        (lambda: bounds.compression_bound(1, 5, n_candidates=0), "n_candidates"),
        (lambda: bounds.pac_bayes_bound([np.nan]), "NaN"),
        (lambda: bounds.relu_log_growth([4, 3], 10), "layer_sizes"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(ValueError, match=words):
        call()

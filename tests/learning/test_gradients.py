"""The evidence against its formula, and every gradient against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.linalg import null_space
from scipy.spatial.distance import cdist
from scipy.special import expit
from scipy.stats import multivariate_normal, norm, t

from slt_estimators._learning.evidence import Evidence, Observations, make_workspace
from slt_estimators._learning.likelihoods import QuasiTweedie, for_classes
from slt_estimators._learning.parameters import Parameters, Start
from slt_estimators._learning.recipes import FOR_TARGETS, FOR_TWO_CLASSES
from slt_estimators._tables.reader import Role
from slt_estimators.kernels._terms import GaussianTerm, LaplacianTerm

N = 25
FORMULAS = {
    GaussianTerm: lambda A, B: np.exp(-cdist(A, B, "sqeuclidean")),
    LaplacianTerm: lambda A, B: np.exp(-cdist(A, B, "cityblock")),
}


def observations(n_targets=1, n_absolute=0):
    random = np.random.default_rng(1)
    return Observations(random.normal(size=(N, n_targets)), random.uniform(0.5, 2, N), n_absolute)


def evidence_of(terms, features, seen):
    return Evidence(terms, features, seen, make_workspace(len(terms), N))


def differences(function, at, step=1e-5):
    moves = step * np.eye(at.size).reshape(-1, *at.shape)
    return np.array([(function(at + each) - function(at - each)) / (2 * step) for each in moves])


def test_the_value_is_the_density_of_the_contrasts():
    U = np.random.default_rng(0).normal(size=(N, 3))
    seen = observations(n_absolute=1)
    contrasts = null_space(np.ones((1, N))).T
    gaps = []
    for shape, formula in FORMULAS.items():
        Z = 3 * formula(U, U) + np.diag(1 / seen.precision)
        density = multivariate_normal.logpdf(
            contrasts @ seen.Y[:, 0], cov=contrasts @ Z @ contrasts.T
        )
        gaps.append(evidence_of([shape(3, np.ones(3))], U, seen).value + density)
    assert_allclose(gaps, gaps[0])


@pytest.mark.parametrize("seen", [observations(), observations(3), observations(3, 2)])
@pytest.mark.parametrize("shape", FORMULAS)
@pytest.mark.parametrize(("scales", "mixing"), [(False, 0), (True, 0), (True, 3), (True, 4)])
def test_the_gradient_in_every_parameter(shape, scales, mixing, seen):
    random = np.random.default_rng(0)
    features = np.c_[random.normal(size=(N, 4)), random.integers(5, size=N)]
    features[1] = features[0]
    starts = [
        Start(shape, 2.0, np.full(5, 0.5), scales, mixing),
        Start(GaussianTerm, 1.0, np.ones(5)),
    ]
    roles = np.array([Role.VALUE, Role.RANK, Role.RANK, Role.INDICATOR, Role.CODE])
    parameters = Parameters(starts, np.array([0, 0, 1, 2, 2]), roles, FOR_TARGETS)
    vector = 0.3 * parameters.spreads * random.normal(size=len(parameters.spreads))

    def evidence(at):
        return evidence_of(parameters.terms(at), features, seen)

    found = parameters.chain_rule(vector, features, evidence(vector).gradient())
    assert_allclose(found, differences(lambda at: evidence(at).value, vector), atol=2e-5)


@pytest.mark.parametrize("recipe", [FOR_TWO_CLASSES, FOR_TARGETS])
def test_the_gradient_of_the_prior(recipe):
    starts = [Start(GaussianTerm, 1.0, np.ones(2))]
    parameters = Parameters(starts, np.arange(2), np.array([Role.VALUE, Role.RANK]), recipe)
    vector = np.random.default_rng(0).normal(size=len(parameters.spreads))
    prior = t(recipe.tails - 1, scale=2**0.5) if recipe.tails == 2 else norm  # of the same density
    expected = differences(lambda v: -prior.logpdf(v / parameters.spreads).sum(), vector)
    assert_allclose(parameters.prior_gradient(vector), expected, atol=1e-6)


@pytest.mark.parametrize("shape", FORMULAS)
def test_the_slopes_of_the_posterior_mean(shape):
    U = np.random.default_rng(0).normal(size=(N, 3))
    evidence = evidence_of([shape(2.0, np.ones(3))], U, observations())
    coef = evidence.coef[:, 0]
    expected = differences(lambda shift: 2 * FORMULAS[shape](U + shift, U) @ coef, np.zeros(3))
    assert_allclose(evidence.slopes_of_mean(coef)[0], expected.T, atol=1e-6)


def test_the_cavity_is_the_fit_without_that_row():
    U = np.random.default_rng(0).normal(size=(N, 2))
    seen = observations()
    mean, variance = evidence_of([GaussianTerm(4.0, np.ones(2))], U, seen).left_out()
    K = 4 * FORMULAS[GaussianTerm](U, U) + 1e7  # a nearly free intercept
    pull = np.linalg.solve(K[1:, 1:] + np.diag(1 / seen.precision[1:]), K[1:, 0])
    assert mean[0, 0] == pytest.approx(pull @ seen.Y[1:, 0], abs=1e-5)
    assert variance[0] == pytest.approx(K[0, 0] - pull @ K[1:, 0], abs=1e-5)


def chance_of_two(mean, variance):
    return quad(lambda f: expit(f) * norm.pdf(f, mean[0], variance**0.5), -40, 40)[0]


def chance_of_more(mean, variance):
    spread = (variance + 1.25**2) ** 0.5
    return quad(
        lambda f: norm.pdf(f, mean[0], spread) * norm.cdf(f, mean[1:], spread).prod(), -40, 40
    )[0]


@pytest.mark.parametrize(
    ("k", "chance", "rtol"), [(2, chance_of_two, 0.15), (4, chance_of_more, 0.01)]
)
def test_sites_rest_on_the_derivatives_of_a_rows_probability(k, chance, rtol):
    likelihood = for_classes(np.arange(k), np.ones(k))
    Y = np.eye(1, likelihood.Y.shape[1])
    for mean in np.random.default_rng(0).normal(size=(3, Y.size)):
        moves = 0.05 * np.eye(Y.size)
        up, down = (np.log([chance(mean + m, 1.5) for m in each]) for each in (moves, -moves))
        bend = (2 * np.log(chance(mean, 1.5)) - up - down).sum() / 0.05**2 / (k - 1)
        slope, curvature = likelihood.derivatives(Y, mean[None], np.array([1.5]))
        assert_allclose(slope[0], (up - down) / 0.1, rtol=rtol)
        assert curvature[0] == pytest.approx(bend, rel=rtol)


@pytest.mark.parametrize("power", [1, 1.5])
def test_a_tweedie_site_has_the_moments_of_the_true_posterior(power):
    y, exposure = np.array([0, 0, 1.0, 3.0, 40.0]), np.array([1e-3, 1, 1, 2, 0.05])
    likelihood = QuasiTweedie(y[:, None], exposure, power)
    rows, mean, variance = np.arange(5), np.full(5, 0.2), np.full(5, 0.5)
    precision, shift = likelihood._sites(rows, mean, variance)
    weight = exposure / exposure.mean() / likelihood._dispersion(rows)
    f = np.linspace(-8, 8, 4001)[:, None]
    rate = y / np.average(y, weights=exposure)
    of_y = f if power == 1 else np.exp((1 - power) * f) / (1 - power)
    log_density = weight * (rate * of_y - np.exp((2 - power) * f) / (2 - power))
    density = np.exp(log_density - (f - mean) ** 2 / (2 * variance))
    centre = (f * density).sum(axis=0) / density.sum(axis=0)
    spread = ((f - centre) ** 2 * density).sum(axis=0) / density.sum(axis=0)
    assert_allclose(1 / (precision + 1 / variance), spread, rtol=1e-3)
    assert_allclose((shift + mean / variance) / (precision + 1 / variance), centre, atol=1e-3)

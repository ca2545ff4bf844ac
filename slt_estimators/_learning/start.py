"""Where learning starts: at the best kernel that treats all columns alike."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh
from sklearn.metrics.pairwise import euclidean_distances

from .._runtime.stop import checkpoint
from .._tables.reader import Role
from ..kernels._terms import GaussianTerm, LaplacianTerm
from .parameters import Start
from .recipes import Recipe

#: The terms of a learned kernel: a smooth one, a rough one and an isotropic one.
N_TERMS = 3
#: The place of the Laplacian term among them.
ROUGH = 1
#: The start is chosen on this many rows. For each gamma, one eigendecomposition of their Gram
#: matrix gives the evidence of every amplitude.
_ROWS = 300
#: Gamma is tried at these multiples of one over the mean squared distance.
_GAMMAS = 4.0 ** np.arange(-4, 3)
#: The amplitudes that are tried, in units of the noise.
_AMPLITUDES = np.geomspace(1e-2, 1e6, 25)
#: The prior's standard deviation of the log of gamma's multiple, and of the log amplitude.
_SPREAD = 3.0
#: At most this many features are mixed. The matrix has their number squared of entries, and a batch
#: cannot settle more.
_MOST_MIXED_FEATURES = 48
#: Features are mixed up to the first of these roles that stays within that limit: all but the
#: codes, or the numbers and their ranks, or the numbers alone.
_LAST_MIXED_ROLES = (Role.COORDINATE, Role.RANK, Role.VALUE)
#: With more features than this, none are mixed. The matrix spans all the features, and multiplying
#: by it would outweigh the rest of the work.
_WIDEST_MIXED_TABLE = 200
#: Two rows that differ in a category's code start out less alike by about this share.
_FIRST_PENALTY = 0.05
#: At this scale, rows a tenth of a standard deviation apart have next to nothing in common.
_SHORT_RANGE = 50.0


def _mean_squared_distance(features: np.ndarray) -> float:
    return 2 * float(features.var(axis=0).sum()) or 1.0


def best_rbf(features: np.ndarray, Y: np.ndarray) -> tuple[float, float]:
    """Return the gamma and the amplitude that have the best evidence on the first rows."""
    unit = _mean_squared_distance(features[:_ROWS])
    distances = euclidean_distances(features[:_ROWS], squared=True) / unit
    Y = Y[:_ROWS] - Y[:_ROWS].mean(axis=0)
    if not Y.any():
        return 1 / unit, 1.0
    costs = []
    for gamma in _GAMMAS:
        checkpoint()
        K = np.exp(-gamma * distances)
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
        spectrum, vectors = eigh(K, driver="evd")
        variances = 1 + np.outer(_AMPLITUDES, spectrum.clip(0))
        q = (1 / variances) @ ((vectors.T @ Y) ** 2).sum(axis=1)
        prior = (np.log(gamma) ** 2 + np.log(_AMPLITUDES) ** 2) / (2 * _SPREAD**2)
        costs.append((len(Y) - 1) / 2 * np.log(q) + np.log(variances).sum(axis=1) / 2 + prior)
    g, a = np.unravel_index(np.argmin(costs), np.shape(costs))
    return _GAMMAS[g] / unit, _AMPLITUDES[a]


def _n_mixed(roles: np.ndarray) -> int:
    """Return how many of the first features to mix: all, or else as many roles as fit."""
    if len(roles) > _WIDEST_MIXED_TABLE:
        return 0
    counts = (int(np.count_nonzero(roles <= last)) for last in _LAST_MIXED_ROLES)
    return next((count for count in counts if count <= _MOST_MIXED_FEATURES), 0)


def starts_for(
    features: np.ndarray, roles: np.ndarray, Y: np.ndarray, recipe: Recipe
) -> list[Start]:
    """Return the terms. Y belongs to the first rows.

    The smooth and the rough term learn a scale for each feature. The third keeps to an RBF kernel
    on standardised columns, so that the sum can fall back on that where scales do not help.
    """
    is_plain = (roles != Role.RANK) & (roles != Role.CODE)
    gamma, amplitude = best_rbf(features[: len(Y), is_plain], Y)
    amplitude = min(recipe.first_amplitude * amplitude, recipe.largest_amplitude)
    isotropic = Start(GaussianTerm, amplitude / 2, is_plain * gamma**0.5, has_own_scales=False)

    plain_share = _mean_squared_distance(features[:, is_plain]) / _mean_squared_distance(features)
    smooth = Start(
        GaussianTerm,
        recipe.smooth_share * amplitude / 2,
        np.where(roles == Role.CODE, _FIRST_PENALTY, (gamma * plain_share) ** 0.5),
        n_mixed=_n_mixed(roles),
    )

    mean_distance = abs(np.diff(features, axis=0)).sum(axis=1).mean()
    rough = Start(
        LaplacianTerm,
        min(amplitude / 2, recipe.rough_amplitude),
        np.where(roles == Role.CODE, _FIRST_PENALTY, recipe.rough_distance / mean_distance),
    )
    return [smooth, rough, isotropic]


def start_for_equal_rows(width: int) -> Start:
    """Return a term that only equal rows share: what their columns leave unsaid about them."""
    return Start(LaplacianTerm, 1.0, np.full(width, _SHORT_RANGE), has_own_scales=False)

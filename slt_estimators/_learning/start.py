"""Where learning starts: at the best kernel that treats all columns alike."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from .._runtime.threads import parallel_map
from .._tables.reader import Role
from ..kernels._terms import GaussianTerm, LaplacianTerm
from .parameters import Start
from .recipes import Recipe
from .trends import Trend

#: The terms of a learned kernel: a smooth one, a rough one and an isotropic one.
N_TERMS = 3
#: The place of the Laplacian term among them.
ROUGH = 1
#: The start is chosen on this many rows. For each gamma, one eigendecomposition of their Gram
#: matrix gives the evidence of every amplitude.
_ROWS = 300
#: Gamma is tried at these multiples of one over the mean squared distance.
_GAMMAS = tuple(4.0**power for power in range(-4, 3))
#: The amplitudes that are tried, in units of the noise.
_AMPLITUDES = np.geomspace(1e-2, 1e10, 37)
#: The variances that are tried for the effect which the rows of a group share, in the same units.
_GROUP_VARIANCES = (0.1, 1.0, 10.0, 100.0)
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


#: A Gaussian term whose mean squared distance is this small is linear, to within about 0.01%.
_NEARLY_LINEAR = 2e-4

#: A linear function whose variance is this many times the noise's explains all that there is.
_NOISELESS = 10

#: On a wide table a linear function fits pure noise too. It counts as signal only if it raises
#: the log evidence by at least this gain.
_CLEAR_GAIN = 4.0


def _mean_squared_distance(features: np.ndarray) -> float:
    return 2 * float(features.var(axis=0).sum()) or 1.0


class _Choice(NamedTuple):
    """A start's negative log posterior and its parameters. Variances are in units of the noise."""

    cost: float
    gamma: float
    amplitude: float
    group_variance: float


def _best_rbf(
    features: np.ndarray,
    Y: np.ndarray,
    groups: np.ndarray | None,
    gammas: Sequence[float] = _GAMMAS,
    spread: float = _SPREAD,
) -> _Choice:
    """Return the RBF kernel, and the group effect, with the best evidence on the first rows."""
    mean_distance = _mean_squared_distance(features[:_ROWS])
    distances = euclidean_distances(features[:_ROWS], squared=True) / mean_distance
    Y = Y[:_ROWS] - Y[:_ROWS].mean(axis=0)
    if not Y.any():
        return _Choice(0.0, 1 / mean_distance, 1.0, 1.0)

    def best_amplitude(setting: tuple[float, float]) -> _Choice:
        group_variance, gamma = setting
        whiten, log_det = _whitening(groups, len(Y), group_variance)
        K = np.exp(-gamma * distances)
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
        spectrum, vectors = np.linalg.eigh(whiten(whiten(K).T))
        variances = 1 + np.outer(_AMPLITUDES, spectrum.clip(0))
        q = (1 / variances) @ ((vectors.T @ whiten(Y)) ** 2).sum(axis=1)
        log_dets = np.log(variances).sum(axis=1) + log_det
        # Beside a group effect, an amplitude is large or small against that and the noise.
        log_amplitudes = np.log(_AMPLITUDES / (1 + group_variance))
        prior = (np.log(gamma) ** 2 + log_amplitudes**2) / (2 * spread**2)
        costs = (len(Y) - 1) / 2 * np.log(q) + log_dets / 2 + prior
        best = costs.argmin()
        return _Choice(costs[best], gamma / mean_distance, _AMPLITUDES[best], group_variance)

    group_variances = [0.0] if groups is None else _GROUP_VARIANCES
    return min(parallel_map(best_amplitude, itertools.product(group_variances, gammas)))


def _whitening(
    groups: np.ndarray | None, n: int, variance: float
) -> tuple[Callable[[np.ndarray], np.ndarray], float]:
    """Return the map that makes the first n rows independent, and their covariance's log det.

    The covariance is that of unit noise, plus an effect of this variance which a group shares.
    """
    if groups is None:
        return lambda values: values, 0.0
    together = groups[:n, None] == groups[:n]
    sizes = together.sum(axis=1)
    inflation = 1 + variance * sizes
    matrix = np.eye(n) - together * (1 - inflation**-0.5) / sizes
    return matrix.__matmul__, float(np.log(inflation) @ (1 / sizes))


def _n_mixed(roles: np.ndarray) -> int:
    """Return how many of the first features to mix: all, or else as many roles as fit."""
    if len(roles) > _WIDEST_MIXED_TABLE:
        return 0
    counts = (int(np.count_nonzero(roles <= last)) for last in _LAST_MIXED_ROLES)
    return next((count for count in counts if count <= _MOST_MIXED_FEATURES), 0)


def starts_for(
    features: np.ndarray,
    roles: np.ndarray,
    Y: np.ndarray,
    recipe: Recipe,
    groups: np.ndarray | None,
    rows_recur: bool,
    trends: Sequence[Trend],
) -> list[Start]:
    """Return the terms. Y belongs to the first rows.

    The smooth and the rough term learn a scale for each feature. The third keeps to an RBF kernel
    on standardised columns, so that the sum can fall back on that where scales do not help.
    """
    is_plain = (roles != Role.RANK) & (roles != Role.CODE)
    for trend in trends:  # the other terms are for what it leaves
        Y = Y - np.outer(features[: len(Y), trend.feature], trend.slopes)
    _, gamma, amplitude, group_variance = _best_rbf(features[: len(Y), is_plain], Y, groups)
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
    starts = [smooth, rough, isotropic]
    if is_wide(features):
        starts.append(_linear_start(features, is_plain, Y, recipe, groups))
    for trend in trends:
        # Such a term's slope has twice its amplitude times its squared scale as its variance.
        over_noise = recipe.first_amplitude * (trend.slopes**2).sum() / (Y.var(axis=0).sum() or 1.0)
        scales = (np.arange(len(roles)) == trend.feature) * _NEARLY_LINEAR**0.5
        size = max(over_noise, 1) * (1 + amplitude) / (2 * _NEARLY_LINEAR)
        starts.append(Start(GaussianTerm, size, scales, has_own_scales=False, is_linear=True))
    if rows_recur:  # a term that only equal rows share: what their columns leave unsaid about them
        short_range = np.full(len(roles), _SHORT_RANGE)
        starts.append(Start(LaplacianTerm, 1.0, short_range, has_own_scales=False))
    return starts if groups is None else _with_group_effect(starts, group_variance)


def is_wide(features: np.ndarray) -> bool:
    return features.shape[1] > len(features)


def _linear_start(
    features: np.ndarray,
    is_plain: np.ndarray,
    Y: np.ndarray,
    recipe: Recipe,
    groups: np.ndarray | None,
) -> Start:
    """With more features than rows, a linear function that fits every row is often the best.

    That takes an amplitude far beyond the prior and the cap of the other terms. This has neither.
    """
    best = _best_rbf(features[: len(Y), is_plain], Y, groups, [_NEARLY_LINEAR], spread=np.inf)
    first = Y[:_ROWS]
    of_noise = (len(first) - 1) / 2 * np.log(len(first) * first.var(axis=0).sum() or 1.0)
    amplitude = best.amplitude
    if best.cost > of_noise - _CLEAR_GAIN:
        amplitude = min(amplitude, 1 / _NEARLY_LINEAR)
    elif amplitude * _NEARLY_LINEAR >= _NOISELESS:
        amplitude = max(amplitude, recipe.linear_amplitude)
    scales = is_plain * best.gamma**0.5
    return Start(GaussianTerm, amplitude, scales, has_own_scales=False, is_linear=True)


def _with_group_effect(starts: list[Start], variance: float) -> list[Start]:
    """Add a last feature, the group's code, and a last term that the rows of one group share.

    That is a random effect. Without it, the other terms would learn to tell the groups apart by any
    columns that do, which is no help on a new group.
    """
    blind = [start._replace(scales=np.append(start.scales, 0.0)) for start in starts]
    only_the_group = np.append(0 * starts[0].scales, _SHORT_RANGE)
    return [*blind, Start(LaplacianTerm, variance, only_the_group, has_own_scales=False)]

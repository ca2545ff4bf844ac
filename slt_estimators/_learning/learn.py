"""Learn a kernel by stochastic gradient steps on the evidence."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from .._problems.rows.targets import Amounts, Labels, Targets
from .._progress import Progress
from .._runtime.memory import require_result
from .._runtime.stop import checkpoint
from .._tables.categories import CODE_STEP
from .._tables.encoder import TableEncoder
from .._tables.reader import Role
from ..kernels._learned import LearnedKernel, TableKernel
from ..kernels._terms import GaussianTerm, ProjectedTerm
from . import likelihoods, recipes
from .evidence import Evidence, in_float32, make_workspace, n_matrices, suits_float32
from .importances import column_effects
from .likelihoods import Gaussian
from .parameters import Adam, Parameters
from .start import N_TERMS, ROUGH, is_wide, starts_for
from .trends import find_trends

#: A class with less than this share of the rows is drawn more readily, so that it is in each batch.
#: Doing so for commoner ones cost accuracy.
RARE_SHARE = 0.05


class Batches:
    """Draws batches at random, or of neighbours.

    Random rows of a large table lie too far apart to show its fine scales.
    """

    def __init__(
        self, features: np.ndarray, likelihood: Gaussian, size: int, random: np.random.Generator
    ) -> None:
        self._features = features
        self._Y = likelihood.Y
        # A row's place in a draw is multiplied by this, so that rare classes come earlier.
        self._rank_factors = np.sqrt(np.minimum(likelihood.class_share / RARE_SHARE, 1))
        self._size = size
        self.are_local = likelihood.n_informative > size
        self._random = random

    def _shuffled(self) -> np.ndarray:
        return np.argsort(self._random.exponential(self._rank_factors))

    def at_random(self) -> np.ndarray:
        return self._varied(self._shuffled()[: self._size])

    def of_neighbours(self, term: ProjectedTerm, share: float, n_centres: int) -> np.ndarray:
        """Return a batch with that share near to some random rows, as a Laplacian term sees it."""
        order = self._shuffled()
        if not self.are_local:
            return self._varied(order[: self._size])
        points = term._embed(self._features)[:, : len(term.projection)]
        centres = order[:n_centres]
        n_near = int(share * self._size / len(centres))
        is_taken = np.zeros(len(order), dtype=bool)
        for distances in cdist(points[centres], points, "cityblock"):
            # Further rows than these rank behind enough others, whatever their class.
            n_contenders = math.ceil((n_near + is_taken.sum()) / self._rank_factors.min())
            last = min(n_contenders, len(order) - 1)
            near = np.flatnonzero(distances <= np.partition(distances, last)[last])
            near = near[distances[near].argsort(kind="stable")]
            ranks = (np.arange(len(near)) + 0.5) * self._rank_factors[near]
            ranks[is_taken[near]] = np.inf
            is_taken[near[ranks.argsort(kind="stable")[:n_near]]] = True
        taken_first = order[np.argsort(~is_taken[order], kind="stable")]
        return self._varied(taken_first[: self._size])

    def _varied(self, rows: np.ndarray) -> np.ndarray:
        """Rows that are all alike in Y would have no evidence."""
        first = self._Y[rows[0]]
        if (self._Y[rows] == first).all():
            rows[0] = self._random.choice(np.flatnonzero((first != self._Y).any(axis=1)))
        return rows


#: The first steps change a log scale by about this. From halfway they shrink to nothing.
_STEP_SIZE = 0.2
#: For this share of the steps, batches are random. The kernel cannot yet say which rows are
#: neighbours.
_RANDOM_START = 0.13
#: Scales that were fitted to few labels make a classifier overconfident. So below this many labels,
#: the kernel is shrunk in proportion to the square root of their number.
_PLENTY_OF_LABELS = 4000
#: That factor is never below this.
_MIN_SHRINKAGE = 0.25
#: Beyond this many rows, the steps grow in proportion to the rows, which can then settle more.
_MANY_EXAMPLES = 7000
#: The steps grow by at most this factor.
_MOST_STEPS_FACTOR = 2
#: A kernel is learned from this many rows. The default steps read each about six times, and more
#: rows add little.
_USUAL_EXAMPLES = 10_000
#: With imbalanced classes it takes more rows, aiming for this many outside the commonest class.
_MINORITY_EXAMPLES = 4500
#: It never takes more rows than this.
_MOST_EXAMPLES = 30_000
#: However small ``cache_size`` or wide the table, learning reads this many rows.
_FEWEST_ROWS = 30
#: Learning holds about this many float64 copies of the examples' features at once.
_COPIES = 16
#: Batches shrink on wide tables, to keep rows squared times features below this.
_MOST_WORK = 700**2 * 500
#: The noise is taken to be at least this share of a target's spread. An SVM whose tolerance was in
#: smaller units would be slow to converge.
_LEAST_NOISE = 0.01

#: Steps are hurried once they lag behind the clock by this share of the work.
_ALLOWED_LAG = 0.1


class Examples(NamedTuple):
    """Observations of positive weight, in a random order.

    Attributes
    ----------
    encoder : TableEncoder
    features : ndarray of shape (n, n_features)
    targets : Targets
    weight : ndarray of shape (n,)
    loss_scale : float
        The factor on the kernel that suits the machine's loss, at its default penalty.
    rows_recur : bool
        Whether new rows will often equal these.
    groups : ndarray of shape (n,) or None
        Each row's group, counted from 0, if new rows will be of other groups.
    """

    encoder: TableEncoder
    features: np.ndarray
    targets: Targets
    weight: np.ndarray
    loss_scale: float
    rows_recur: bool
    groups: np.ndarray | None = None


class Learned(NamedTuple):
    """A kernel, and the standard deviation of the noise that it leaves in each target.

    ``shrinkage`` is the factor that unseen rows have put on it. Its folds' kernels get the same.
    """

    kernel: TableKernel
    noise: np.ndarray | None
    shrinkage: float = 1.0


class Pace:
    """Counts the steps, and hurries them if they would take longer than ``seconds`` from now.

    ``is_cut_short`` says whether the clock or a callback has changed them.
    """

    def __init__(self, progress: Progress, seconds: float) -> None:
        self._progress = progress
        self._seconds = seconds
        self._began = time.monotonic()
        self.is_cut_short = False

    def steps(self, n_steps: int) -> Iterator[float]:
        """Yield the share of the work that is done before each."""
        for step in range(n_steps):
            checkpoint()
            share_done = step / n_steps
            by_clock = (time.monotonic() - self._began) / self._seconds
            self.is_cut_short |= by_clock > share_done + _ALLOWED_LAG
            if self.is_cut_short:
                share_done = max(share_done, by_clock)
            if share_done >= 1 or self._progress.learning(share_done):
                self.is_cut_short = True
                return
            yield share_done


def most_examples(width: int, allowance: float, minority_share: float) -> int:
    """Return how many rows to learn from. Their features must fit in half the allowance."""
    wanted = np.clip(_MINORITY_EXAMPLES / minority_share, _USUAL_EXAMPLES, _MOST_EXAMPLES)
    return int(np.clip(allowance / 2 / (8 * _COPIES * max(width, 1)), _FEWEST_ROWS, wanted))


def _most_in_batch(width: int, n_terms: int, allowance: float) -> int:
    by_memory = allowance / 2 / (8 * n_matrices(n_terms))
    by_time = _MOST_WORK / max(width, 1)
    return max(int(math.sqrt(min(by_memory, by_time))), _FEWEST_ROWS)


def learn_kernel(
    options: LearnedKernel, examples: Examples, seed: int, allowance: float, pace: Pace
) -> Learned:
    """Return the kernel, which is in units of the noise."""
    encoder = examples.encoder
    features = examples.features
    n, width = features.shape
    n_columns = len(encoder.names)
    equal_shares = np.full(n_columns, 1 / n_columns)
    if not (_varies(features) and _varies(examples.targets.y)):
        constant = TableKernel(encoder, [GaussianTerm(1.0, np.zeros(width))], equal_shares)
        return Learned(constant, _noise(examples.targets, None))

    likelihood, recipe = _model_of(examples)
    recipe = recipes.for_wide_table(recipe) if is_wide(features) else recipe
    trends = []
    if not isinstance(examples.targets, Labels):
        trends = find_trends(encoder, features, *likelihood.for_least_squares())
    n_terms = N_TERMS + is_wide(features) + examples.rows_recur + (examples.groups is not None)
    n_terms += len(trends)
    size = min(n, options.batch_size, _most_in_batch(width, n_terms, allowance))
    starts = starts_for(
        features,
        encoder.roles,
        likelihood.Y[:size],
        recipe,
        examples.groups,
        examples.rows_recur,
        trends,
    )
    columns, roles = encoder.columns, encoder.roles
    if examples.groups is not None:  # they are one more category, which only their own term reads
        features = np.column_stack([features, examples.groups * CODE_STEP])
        columns, roles = np.append(columns, n_columns), np.append(roles, Role.CODE)
    parameters = Parameters(starts, columns, roles, recipe)
    n_bytes = 8 * (n_matrices(len(starts)) * size**2 + _COPIES * features.size)
    require_result(n_bytes, "Learning the kernel", "Lower cache_size, and it reads fewer rows.")
    vector = np.zeros(len(parameters.spreads))
    adam = Adam(parameters.spreads)
    workspace = make_workspace(len(starts), size)
    random = np.random.default_rng(seed)
    batches = Batches(features, likelihood, size, random)
    jitter = recipe.jitter if size == n else 0.0  # batches jitter the gradient themselves

    def evidence_on(rows: np.ndarray, at: np.ndarray, may_round: bool = True) -> Evidence:
        terms = parameters.terms(at)
        if may_round and suits_float32(terms, likelihood.observations(rows)):
            with suppress(np.linalg.LinAlgError):  # large scales have cost the distances digits
                return evidence_in(in_float32(workspace), rows, terms)
        return evidence_in(workspace, rows, terms)

    def evidence_in(matrices: np.ndarray, rows: np.ndarray, terms: list[ProjectedTerm]) -> Evidence:
        evidence = Evidence(terms, features[rows], likelihood.observations(rows), matrices)
        if batches.are_local and likelihood.has_sites:  # they were matched among other rows
            likelihood.update(rows, evidence)
            evidence.observe(likelihood.observations(rows))
        likelihood.update(rows, evidence)
        return evidence

    n_steps = round(options.n_steps * np.clip(n / _MANY_EXAMPLES, 1, _MOST_STEPS_FACTOR))
    for share_done in pace.steps(n_steps):
        if share_done < _RANDOM_START:
            rows = batches.at_random()
        else:
            rough = parameters.terms(vector)[ROUGH]
            rows = batches.of_neighbours(rough, recipe.near_share, recipe.n_neighbourhoods)
        at = vector + jitter * random.normal(0, adam.parameter_std())
        evidence = evidence_on(rows, at)
        gradient = parameters.chain_rule(at, evidence.features, evidence.gradient())
        gradient *= likelihood.strength * likelihood.multiple(rows)
        gradient += parameters.prior_gradient(vector)
        vector += _STEP_SIZE * min(1, 2 * (1 - share_done)) * adam.direction(gradient)

    rows = batches.at_random()
    evidence = evidence_on(rows, vector, may_round=False)
    effects = column_effects(evidence, columns, n_columns + 1)[:-1]
    factor = likelihood.kernel_factor() * examples.loss_scale * recipe.amplitude_factor
    if isinstance(examples.targets, Labels):
        # Once the other classes are rare, more rows of the commonest add little.
        n_labels = min(n, likelihood.n_informative / RARE_SHARE)
        factor *= np.clip(math.sqrt(n_labels / _PLENTY_OF_LABELS), _MIN_SHRINKAGE, 1)
    terms = list(evidence.terms)
    if examples.groups is not None:
        factor /= _design_effect(terms.pop().amplitude, examples.groups, evidence.seen.precision)
        terms = [term.set_params(penalties=term.penalties[:-1]) for term in terms]
    kernel = TableKernel(
        encoder,
        [term.set_params(amplitude=float(factor * term.amplitude)) for term in terms],
        effects / effects.sum() if effects.any() else equal_shares,
    )
    return Learned(kernel, _noise(examples.targets, evidence))


def _noise(targets: Targets, evidence: Evidence | None) -> np.ndarray | None:
    """Return `Targets.noise` for plain numbers. Without evidence, all of their spread is noise."""
    if type(targets) is not Targets:
        return None
    spreads = likelihoods.within_fences(targets.y)[1]
    if evidence is not None:
        variances = (evidence.seen.Y * evidence.coef).mean(axis=0)
        spreads[spreads > 0] *= np.sqrt(variances.clip(_LEAST_NOISE**2))
    return np.where(spreads > 0, spreads, 1.0)


def _design_effect(variance: float, groups: np.ndarray, precision: np.ndarray) -> float:
    """Return the variance of a group's mean, over what it would be without the group's effect.

    A machine takes its rows for independent. Dividing its kernel by this makes up for that (Kish,
    1965). ``variance`` is that of the effect, and ``precision`` that of some rows' own noise.
    """
    sizes = np.bincount(groups)
    return 1 + variance * float(precision.mean() * (sizes @ sizes) / sizes.sum())


def _model_of(examples: Examples) -> tuple[likelihoods.Gaussian, recipes.Recipe]:
    targets, weight = examples.targets, examples.weight
    y = targets.y
    if isinstance(targets, Amounts):
        return likelihoods.QuasiTweedie(y, weight, targets.power), recipes.FOR_AMOUNTS
    if not isinstance(targets, Labels):
        return likelihoods.for_targets(y, weight), recipes.FOR_TARGETS
    classes = likelihoods.for_classes(y, weight)
    if not isinstance(classes, likelihoods.Classes):
        return classes, recipes.FOR_MANY_CLASSES
    return classes, recipes.FOR_TWO_CLASSES if classes.n_free == 1 else recipes.FOR_MORE_CLASSES


def _varies(values: np.ndarray) -> bool:
    return bool((values != values[0]).any())

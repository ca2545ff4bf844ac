"""What is learned: each term's amplitude and scales, as deviations from a start, under a prior.

`Adam` (Kingma and Ba, 2015) steps through them, in the units of that prior.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._tables.reader import Role
from ..kernels._terms import ProjectedTerm
from .evidence import Gradient
from .recipes import Recipe

#: The prior's standard deviation of a term's log amplitude.
_AMPLITUDE_SPREAD = 2.0
#: The prior's standard deviation of the log of a factor on all of a term's scales.
_TERM_SPREAD = 2.0
#: The same for a factor on the scales of one role, such as all the ranks.
_KIND_SPREAD = 1.0
#: The prior's standard deviation of an entry of the mixing matrix. Wider priors fitted noise.
_MIXING_SPREAD = 0.1
#: The prior's correlation between the log scales of one column's features, in any terms.
_COLUMN_CORRELATION = 0.5

#: The largest amplitude of a nearly linear term. All but a sliver of that is a constant.
_LARGEST_LINEAR = 1e10


class Start(NamedTuple):
    """A term before learning, which is also the centre of its prior.

    Attributes
    ----------
    kind : type
    amplitude : float
    scales : ndarray of shape (n_features,)
        For a code, its penalty.
    has_own_scales : bool
        False keeps the ratios of its scales.
    n_mixed : int
        The number of leading features that a matrix mixes, after they are scaled.
    is_linear : bool
        Whether it stands for a linear kernel. Its scales may then shrink but not grow, and its
        amplitude has a limit of its own.
    """

    kind: type[ProjectedTerm]
    amplitude: float
    scales: np.ndarray
    has_own_scales: bool = True
    n_mixed: int = 0
    is_linear: bool = False


@dataclass(frozen=True)
class _Places:
    """Where one term's parameters are in the vector of all."""

    amplitude: np.ndarray
    #: Each array has shape (n_features,), and a log scale is the sum of the parameters they name.
    log_scales: list[np.ndarray]
    mixing: np.ndarray | None


class Parameters:
    """Maps one vector to the terms of a kernel.

    A log scale is a sum of parts: for the term, for the feature's role, for its column in all
    terms, and for the feature in this term. So a column's features tend to matter together.

    Parameters
    ----------
    starts : list of Start
    columns, roles : ndarray of shape (n_features,)
        As in `TableEncoder`.
    recipe : Recipe

    Attributes
    ----------
    spreads : ndarray
        Each entry of the vector has an independent prior around 0, of this scale.
    """

    def __init__(
        self, starts: list[Start], columns: np.ndarray, roles: np.ndarray, recipe: Recipe
    ) -> None:
        self.starts = starts
        self.recipe = recipe
        self.spreads = np.empty(0)
        width = len(columns)
        self._n_mapped = int(np.count_nonzero(roles != Role.CODE))
        column_spread = recipe.spread * _COLUMN_CORRELATION**0.5
        feature_spread = recipe.spread * (1 - _COLUMN_CORRELATION) ** 0.5
        of_column = self._add(columns.max() + 1, column_spread)[columns]
        self._places = []
        for start in starts:
            parts = [self._add(1, _TERM_SPREAD).repeat(width)]
            if start.has_own_scales:
                of_role = self._add(len(Role), _KIND_SPREAD)[roles]
                parts += [of_role, of_column, self._add(width, feature_spread)]
            mixing = None
            if n_mixed := start.n_mixed:
                mixing = self._add(n_mixed**2, _MIXING_SPREAD).reshape(n_mixed, n_mixed)
            self._places.append(_Places(self._add(1, _AMPLITUDE_SPREAD), parts, mixing))

    def _add(self, count: int, spread: float) -> np.ndarray:
        self.spreads = np.append(self.spreads, np.full(count, spread))
        return np.arange(len(self.spreads) - count, len(self.spreads))

    def amplitudes(self, vector: np.ndarray) -> list[float]:
        return [
            min(
                start.amplitude * np.exp(vector[places.amplitude]).item(),
                _LARGEST_LINEAR if start.is_linear else self.recipe.largest_amplitude,
            )
            for start, places in zip(self.starts, self._places, strict=True)
        ]

    def _scales(self, vector: np.ndarray, t: int) -> np.ndarray:
        log_change = sum(vector[part] for part in self._places[t].log_scales)
        start = self.starts[t]
        return start.scales * np.exp(np.minimum(log_change, 0) if start.is_linear else log_change)

    def projections(self, vector: np.ndarray) -> list[np.ndarray]:
        """Return each term's map of the features: a vector of scales, or a matrix."""
        found = []
        for t, places in enumerate(self._places):
            projection = self._scales(vector, t)[: self._n_mapped]
            if places.mixing is not None:
                n_mixed = len(places.mixing)
                matrix = np.eye(len(projection))
                matrix[:n_mixed, :n_mixed] += vector[places.mixing]
                projection = projection[:, None] * matrix
            found.append(projection)
        return found

    def terms(self, vector: np.ndarray) -> list[ProjectedTerm]:
        parts = zip(self.starts, self.amplitudes(vector), self.projections(vector), strict=True)
        return [
            start.kind(amplitude, projection, self._scales(vector, t)[self._n_mapped :].tolist())
            for t, (start, amplitude, projection) in enumerate(parts)
        ]

    def prior_gradient(self, vector: np.ndarray) -> np.ndarray:
        """Return that of the negative log prior, which is shaped like Student's t."""
        return vector / (self.spreads**2 + vector**2 / self.recipe.tails)

    def chain_rule(
        self, vector: np.ndarray, features: np.ndarray, gradient: Gradient
    ) -> np.ndarray:
        """Return the evidence's gradient in the vector."""
        total = np.zeros(len(vector))
        projections = self.projections(vector)
        features = features[:, : self._n_mapped]
        for t, places in enumerate(self._places):
            scales, penalties = np.split(self._scales(vector, t), [self._n_mapped])
            total[places.amplitude] = gradient.log_amplitudes[t]
            if places.mixing is None:
                in_projection = np.einsum("ij,ij->j", features, gradient.mapped[t])
                in_log_scales = in_projection * projections[t]
            else:
                in_projection = features.T @ gradient.mapped[t]
                in_log_scales = (in_projection * projections[t]).sum(axis=1)
                n_mixed = len(places.mixing)
                total[places.mixing] = scales[:n_mixed, None] * in_projection[:n_mixed, :n_mixed]
            in_log_scales = np.append(in_log_scales, penalties * gradient.penalties[t])
            for part in places.log_scales:
                total += np.bincount(part, in_log_scales, len(vector))
        return total


#: Adam's beta1. It is lower than usual, since there are only some tens of steps.
_MEAN_DECAY = 0.8
#: Adam's beta2, lower than usual for the same reason.
_SQUARE_DECAY = 0.9
#: A gradient below this share of the prior's own, at one standard deviation, gives a shorter step.
#: Plain Adam would take a full one, and so fit noise.
_WEAK_GRADIENT = 0.3


class Adam:
    def __init__(self, spreads: np.ndarray) -> None:
        self._spreads = spreads
        self._floor = _WEAK_GRADIENT / spreads
        self._reach = np.minimum(2 * spreads, 1)
        self._mean = np.zeros(len(spreads))
        self._square = np.zeros(len(spreads))
        self._count = 0

    def parameter_std(self) -> np.ndarray:
        """Return a rough standard deviation of each parameter: less, the steeper its gradients."""
        return np.minimum(self._spreads, 1) / (1 + np.sqrt(self._square) * self._spreads)

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        self._count += 1
        self._mean += (1 - _MEAN_DECAY) * (gradient - self._mean)
        self._square += (1 - _SQUARE_DECAY) * (gradient**2 - self._square)
        mean = self._mean / (1 - _MEAN_DECAY**self._count)
        size = np.sqrt(self._square / (1 - _SQUARE_DECAY**self._count))
        return -self._reach * mean / (size + self._floor)

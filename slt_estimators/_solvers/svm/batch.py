"""Several dual problems on one kernel, laid end to end so that many small ones cost few calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from ..._lazy import cached_property
from ..stopping import StopReason
from .dual import EXCESS_ROUNDING, DualProblem, DualSolution, start_factor

#: A coefficient and its bound are scaled separately, so rounding can part them by this share.
_ROUNDING = 1e-15


@dataclass(frozen=True)
class DualBatch:
    """m problems. An *entry* is one row in one of them.

    Attributes
    ----------
    joined : DualProblem
        The entries' targets and boxes.
    rows : ndarray of shape (n_entries,)
        Each entry's row in the Gram matrix.
    starts : ndarray of shape (m + 1,)
        Problem i has the entries from ``starts[i]`` to ``starts[i + 1]``.
    """

    joined: DualProblem
    rows: np.ndarray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, i: int) -> DualProblem:
        return self.joined.subset(self.entries(i))

    def entries(self, i: int) -> slice:
        return slice(self.starts[i], self.starts[i + 1])

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def largest_size(self) -> int:
        return max(self.sizes.tolist())

    def per_entry(self, values: np.ndarray) -> np.ndarray:
        """Repeat each problem's value for its entries."""
        return values.repeat(self.sizes)

    def per_problem(self, values: np.ndarray) -> np.ndarray:
        """Sum the entries' values within each problem."""
        return np.add.reduceat(values, self.starts[:-1])

    def with_penalty(self, C: np.ndarray, epsilon: float) -> DualBatch:
        """Return the batch with this tube, and each problem's box multiplied by its C."""
        joined = self.joined.scaled(self.per_entry(C), epsilon)
        return DualBatch(joined, self.rows, self.starts)

    def nearest_feasible(self, coef: np.ndarray) -> np.ndarray:
        """`DualProblem.nearest_feasible` for each problem."""
        coef = coef.clip(self.joined.lower, self.joined.upper)
        excess = self.per_problem(coef)
        is_off = abs(excess) > EXCESS_ROUNDING * self.per_problem(abs(coef))
        if not (self.joined.has_intercept and is_off.any()):
            return coef
        side = coef * self.per_entry(excess * is_off) > 0
        kept = 1 - excess / np.where(is_off, self.per_problem(coef * side), 1)
        return np.where(side, coef * self.per_entry(kept.clip(min=0)), coef)


@dataclass(frozen=True)
class BatchSolution:
    """The fields of a `DualSolution` for each problem of a batch.

    It is no list of those, because of what they cost. On 200 classes of 5 rows, a whole fit takes
    0.10 s, and an object for each of its 19,900 problems would add 0.23 s.

    ``coef`` and ``values`` have one number for each entry, and the others one for each problem.
    ``has_exact_values`` marks the problems whose ``values`` are known to be right to float64.
    """

    batch: DualBatch
    coef: np.ndarray
    values: np.ndarray
    n_iter: np.ndarray
    kkt_violation: np.ndarray
    intercept: np.ndarray
    loss: np.ndarray
    duality_gap: np.ndarray
    squared_norm: np.ndarray
    stop_reason: np.ndarray
    drift: np.ndarray
    weights: Sequence[np.ndarray | None]
    has_exact_values: np.ndarray

    @classmethod
    def of(cls, batch: DualBatch, solutions: Sequence[DualSolution]) -> BatchSolution:
        return cls(
            batch,
            coef=np.concatenate([each.coef for each in solutions]),
            values=np.concatenate([each.values for each in solutions]),
            n_iter=np.array([each.n_iter for each in solutions]),
            kkt_violation=np.array([each.kkt_violation for each in solutions]),
            intercept=np.array([each.intercept for each in solutions]),
            loss=np.array([each.loss for each in solutions]),
            duality_gap=np.array([each.duality_gap for each in solutions]),
            squared_norm=np.array([each.squared_norm for each in solutions]),
            stop_reason=np.array([each.stop_reason for each in solutions]),
            drift=np.array([each.drift for each in solutions]),
            weights=[each.weights for each in solutions],
            has_exact_values=np.zeros(len(batch), dtype=bool),
        )

    @classmethod
    def guessed(cls, batch: DualBatch, coef: np.ndarray) -> BatchSolution:
        """A point that is known by its coefficients alone, and serves only as a start."""
        unknown = np.full(len(batch), np.inf)
        zeros = np.zeros(len(batch), dtype=int)
        return cls(
            batch,
            coef,
            values=np.zeros(len(coef)),
            n_iter=zeros,
            kkt_violation=unknown,
            intercept=zeros,
            loss=unknown,
            duality_gap=unknown,
            squared_norm=unknown,
            stop_reason=np.full(len(batch), StopReason.STEP_LIMIT),
            drift=zeros,
            weights=[None] * len(batch),
            has_exact_values=np.zeros(len(batch), dtype=bool),
        )

    def __getitem__(self, i: int) -> DualSolution:
        entries = self.batch.entries(i)
        return DualSolution(
            self.batch[i],
            self.coef[entries],
            self.values[entries],
            int(self.n_iter[i]),
            float(self.kkt_violation[i]),
            float(self.intercept[i]),
            float(self.loss[i]),
            float(self.duality_gap[i]),
            self.weights[i],
            float(self.drift[i]),
            StopReason(self.stop_reason[i]),
        )

    def updated(self, solutions: Mapping[int, DualSolution]) -> BatchSolution:
        """Return a copy in which some problems have these solutions."""
        arrays = {f.name: getattr(self, f.name).copy() for f in fields(self) if f.name != "batch"}
        has_exact_values = arrays.pop("has_exact_values")
        for i, solution in solutions.items():
            has_exact_values[i] = False
            for name, array in arrays.items():
                is_per_entry = name in ("coef", "values")
                array[self.batch.entries(i) if is_per_entry else i] = getattr(solution, name)
        return replace(self, **arrays, has_exact_values=has_exact_values)

    def start_for(self, batch: DualBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return `DualSolution.start_for` for each problem, and what is known of its values.

        A start that only scales the coefficients scales the values too, and needs no Gram row.

        Returns
        -------
        coef, values, pending : ndarray of shape (n_entries,)
            ``values`` is ``K (coef - pending)``.
        """
        new, old = (b.per_problem(b.joined.upper - b.joined.lower) for b in (batch, self.batch))
        factor = batch.per_entry(start_factor(new / old, self.n_bounded, self.n_free))
        scaled = factor * self.coef
        coef = batch.nearest_feasible(scaled)
        n_moved = batch.per_problem((abs(coef - scaled) > _ROUNDING * abs(scaled)).astype(int))
        is_known = batch.per_entry(self.has_exact_values & (n_moved == 0))
        return coef, np.where(is_known, factor * self.values, 0), np.where(is_known, 0, coef)

    def distances_to_optimum(self, largest_diagonal: float) -> np.ndarray:
        """Return a `DualSolution.distance_to_optimum` that takes no sorting, or else infinity.

        If a problem has a free support vector, then its intercept and all the best ones lie
        between the two extremes whose difference is the KKT violation.
        """
        distance = np.sqrt(self.duality_gap * largest_diagonal)
        is_known = self.has_exact_values
        if self.batch.joined.has_intercept:
            distance = 2 * distance + self.kkt_violation
            is_known = is_known & (self.n_free > 0)
        return np.where(is_known, distance, np.inf)

    def distances_to(self, other: BatchSolution, largest_diagonal: float) -> np.ndarray:
        """Return `DualSolution.distance_to` for each problem. Neither may have weights."""
        change = (self.coef - other.coef) * (self.values - other.values)
        differences = abs(self.decisions - other.decisions)
        firsts = self.batch.starts[:-1]
        largest = self.batch.per_entry(np.maximum.reduceat(differences, firsts))
        is_shared = (self.coef != 0) & (other.coef != 0)
        at_a_row = np.minimum.reduceat(np.where(is_shared, differences, largest), firsts)
        return at_a_row + 2 * np.sqrt(abs(self.batch.per_problem(change)) * largest_diagonal)

    @property
    def unsolved(self) -> list[int]:
        """The problems that have not converged."""
        return (self.stop_reason != int(StopReason.CONVERGED)).nonzero()[0].tolist()

    @property
    def decisions(self) -> np.ndarray:
        """f at each entry."""
        return self.values + self.batch.per_entry(self.intercept)

    @cached_property
    def n_free(self) -> np.ndarray:
        return self.batch.per_problem(self.batch.joined.is_free(self.coef).astype(int))

    @property
    def n_bounded(self) -> np.ndarray:
        return self.batch.per_problem((self.coef != 0).astype(int)) - self.n_free

"""Draw the rows on which a step of learning measures the evidence."""

from __future__ import annotations

import math

import numpy as np
from scipy.spatial.distance import cdist

from ..kernels._terms import ProjectedTerm
from .likelihoods import Gaussian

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

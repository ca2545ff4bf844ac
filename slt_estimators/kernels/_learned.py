"""The kernel that ``fit`` learns from a table, and the fixed one that it becomes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from operator import add

import numpy as np

from .._checks import check_integer
from .._tables.encoder import TableEncoder, check_kinds
from .._typing import MatrixLike, Rows
from ._base import BuiltinKernel, Kernel
from ._rows import count_rows
from ._terms import ProjectedTerm


class LearnedKernel(BuiltinKernel):
    """Asks a machine's ``fit`` to learn its kernel from a raw table. Registered as ``"learned"``.

    The result is the machine's ``kernel_``: a plain RBF kernel plus a smooth and a rough one, which
    have a scale for every column. See :doc:`/learned`.

    Parameters
    ----------
    n_steps : int, default=60
        The steps of learning. 0 leaves every column an equal say. Beyond 7,000 rows they grow
        with the rows that are read, to at most twice as many.
    batch_size : int, default=700
        The rows that one step reads. Its time grows as their cube.
    column_kinds : dict, optional
        From some columns' names or positions to ``"number"``, ``"category"``, ``"date"``,
        ``"text"`` or ``"ignored"``. The others are read as their types and cells suggest.
    """

    def __init__(
        self,
        n_steps: int = 60,
        batch_size: int = 700,
        *,
        column_kinds: Mapping[Hashable, str] | None = None,
    ) -> None:
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.column_kinds = column_kinds

    @property
    def positive_definite(self) -> bool | None:
        return None

    def _check(self) -> None:
        check_integer("n_steps", self.n_steps, 0)
        check_integer("batch_size", self.batch_size, 10)
        check_kinds(self.column_kinds)

    def _read(self, X: MatrixLike) -> Rows:
        raise ValueError(
            "LearnedKernel has no values until a machine learns it, from targets and not within "
            "a sum or a product. Fit one with kernel='learned', and use its kernel_."
        )

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        raise NotImplementedError


class TableKernel(BuiltinKernel):
    """A learned kernel, now fixed. It takes tables with the columns that it was learned on.

    Parameters
    ----------
    encoder : TableEncoder
    terms : sequence of ProjectedTerm
    importances : ndarray of shape (n_columns,)
    """

    def __init__(
        self, encoder: TableEncoder, terms: Sequence[ProjectedTerm], importances: np.ndarray
    ) -> None:
        self.encoder = encoder
        self.terms = terms
        self.importances = importances

    @property
    def column_kinds(self) -> dict[Hashable, str]:
        """How each column is read: as a number, a category, a date or text, or else ignored."""
        return dict(zip(self.encoder.names, self.encoder.kinds, strict=True))

    def _read(self, X: MatrixLike) -> Rows:
        return self.encoder.transform(X)

    def _on_features(self) -> Kernel:
        """The kernel of the rows that `_read` returns."""
        return reduce(add, self.terms)

    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        return self._on_features()(A, B)

    def diag(self, A: Rows) -> np.ndarray:
        return np.full(count_rows(A), float(sum(term.amplitude for term in self.terms)))

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"TableKernel(<{len(self.importances)} columns>)"

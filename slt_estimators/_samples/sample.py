"""The caller's rows with their metadata, in whatever containers they came.

A *unit* is what is drawn independently: a row, a row with all its copies, or a group. In a time
series nothing is independent. Every split keeps a unit whole, and every theorem counts units.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np
import scipy.sparse as sp
from narwhals.dependencies import get_pyarrow, is_pandas_like_dataframe, is_pandas_like_series

from .._learning.learner import Learner
from .._typing import MatrixLike, Rows
from ..kernels._rows import count_rows, dense


class UnitKind(Enum):
    """The values are those of ``RiskBound.unit``."""

    ROW = "row"
    COPIES = "distinct row"
    GROUP = "group"
    TIME = "time"


@dataclass(frozen=True)
class Units:
    """The units of one sample.

    Attributes
    ----------
    kind : UnitKind
    index : ndarray of shape (n,) or None
        A number for each row's unit. In time, later units have higher ones. None makes each row a
        unit, in the order of the rows.
    are_joined : bool
        Whether a ranking has to keep the units whole. A few copies cannot tip one, and are left to
        the usual folds.
    obstacle : str
        Why no theorem applies, if none does.
    is_guessed_series : bool
        Whether that is the order of their dates, and not anything that the caller said.
    are_dated_groups : bool
        Whether they are groups whose rows have dates.
    """

    kind: UnitKind = UnitKind.ROW
    index: np.ndarray | None = None
    are_joined: bool = False
    obstacle: str = ""
    is_guessed_series: bool = False
    are_dated_groups: bool = False

    @property
    def are_copies(self) -> bool:
        return self.kind is UnitKind.COPIES

    @property
    def are_related(self) -> bool:
        """Whether different rows say something of each other, as in a group or in time."""
        return self.kind in (UnitKind.GROUP, UnitKind.TIME)

    def take(self, rows: np.ndarray) -> Units:
        return self if self.index is None else replace(self, index=self.index[rows])

    def numbered(self, n_rows: int) -> np.ndarray:
        """Return each row's unit, counted from 0 with none skipped."""
        if self.index is None:
            return np.arange(n_rows)
        return np.unique(self.index, return_inverse=True)[1]

    def one_row_each(self, rows: np.ndarray) -> np.ndarray:
        """Return the first of these rows in each unit, sorted."""
        if self.index is None:
            return np.sort(rows)
        return np.sort(rows[np.unique(self.index[rows], return_index=True)[1]])

    def distinct_rows(self) -> np.ndarray | None:
        """Return one row for each set of copies, or None if there are no copies."""
        if self.index is None or not self.are_copies:
            return None
        return self.one_row_each(np.arange(len(self.index)))


if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Split: TypeAlias = tuple[np.ndarray, np.ndarray]
Params: TypeAlias = Mapping[str, object]


def as_columns(values: MatrixLike | None) -> np.ndarray:
    """Return y, or predictions, as a dense array of shape (n, n_targets)."""
    array = np.asarray(dense(cast(Rows, values)))
    return array.reshape(len(array), -1)


def take(data: MatrixLike, rows: np.ndarray) -> MatrixLike:
    """Return some rows, in the caller's own kind of container."""
    if is_pandas_like_dataframe(data) or is_pandas_like_series(data):
        return cast("pd.DataFrame", data).iloc[rows]
    if isinstance(data, list | tuple):
        return [data[i] for i in rows]
    if (arrow := get_pyarrow()) and isinstance(
        data, arrow.Table | arrow.RecordBatch | arrow.ChunkedArray | arrow.Array
    ):
        return _without_views(data).take(rows)
    return (sp.csr_matrix(data) if type(data) is sp.coo_matrix else cast(Rows, data))[rows]


def _without_views(data: pa.Table | pa.ChunkedArray) -> pa.Table | pa.ChunkedArray:
    """Arrow cannot take rows of the string views in which polars hands over its text."""
    arrow = get_pyarrow()

    def plain(kind: pa.DataType) -> pa.DataType:
        return arrow.large_string() if str(kind) == "string_view" else kind

    if not hasattr(data, "schema"):
        return data.cast(plain(data.type))
    fields = [each.with_type(plain(each.type)) for each in data.schema]
    return data.cast(arrow.schema(fields, data.schema.metadata))


def take_columns(K: MatrixLike, columns: np.ndarray) -> Rows:
    return (cast(sp.csr_array, K).tocsr() if sp.issparse(K) else np.asarray(K))[:, columns]


@dataclass(frozen=True)
class Sample:
    """Rows, and what goes with them.

    Attributes
    ----------
    fit_params, score_params, split_params : dict
        The keyword arguments of the estimator, the scorer and the splitter.
    pairwise : bool
        Whether X's columns stand for training rows too.
    is_for_families : bool
        Whether ``fit_params`` are still to be shared out among a list of estimators.
    units : Units
    learner : Learner
        Every subset of these rows shares it, and so the kernels that it knows.
    has_outlier : ndarray of bool, optional
        Marks the rows with an outlier in X, if the ranking is to allow for them.
    """

    X: MatrixLike
    y: MatrixLike | None
    fit_params: Params = field(default_factory=dict)
    score_params: Params = field(default_factory=dict)
    split_params: Params = field(default_factory=dict)
    pairwise: bool = False
    is_for_families: bool = False
    units: Units = field(default_factory=Units)
    learner: Learner = field(default_factory=Learner)
    has_outlier: np.ndarray | None = None

    @property
    def n(self) -> int:
        return count_rows(self.X)

    @property
    def n_features(self) -> int:
        """The columns of a table, or the length of the first of a list's rows."""
        if shape := getattr(self.X, "shape", None):
            return int(np.prod(shape[1:]))
        first = cast(list, self.X)[0]
        return len(first) if isinstance(first, list | tuple | np.ndarray | Mapping) else 1

    @property
    def arguments(self) -> tuple[MatrixLike, ...]:
        """X and y, as ``fit`` and scorers take them."""
        return (self.X,) if self.y is None else (self.X, self.y)

    @property
    def has_one_target(self) -> bool:
        return self.y is not None and as_columns(self.y).shape[1] == 1

    def strata(self, classifier: bool) -> np.ndarray:
        """Return a number for each row, of which every fold and sample should get its share.

        That is its class, or else whether y is an event among mostly zeros, as a claim is.
        """
        if not self.has_one_target:
            return np.zeros(self.n, dtype=int)
        y = as_columns(self.y)[:, 0]
        if classifier:
            return np.unique(y, return_inverse=True)[1]
        return ((y != 0) & (2 * np.count_nonzero(y == 0) > len(y))).astype(int)

    @property
    def groups(self) -> np.ndarray | None:
        groups = self.split_params.get("groups")
        return None if groups is None else np.asarray(groups)

    @property
    def weight(self) -> np.ndarray:
        """The weights of the rows in a score."""
        weight = self.score_params.get("sample_weight")
        return np.broadcast_to(np.asarray(1.0 if weight is None else weight, dtype=float), self.n)

    @property
    def is_weighted(self) -> bool:
        """Whether any metadata may be a weight other than 1. Routing can give it any name."""
        given = [*self.fit_params.items(), *self.score_params.items()]
        return any(
            np.any(np.asarray(value, dtype=object) != 1)
            for name, value in given
            if self._is_per_row(value) or (name.endswith("weight") and value is not None)
        )

    def learner_of(self, X: MatrixLike) -> Learner:
        """Return the learner for the rows that reach a machine. It knows any groups."""
        has_groups = self.units.kind is UnitKind.GROUP and count_rows(X) == self.n
        return replace(self.learner, groups=self.units.index) if has_groups else self.learner

    def subset(self, rows: np.ndarray, training: np.ndarray) -> Sample:
        """Return some rows. For a precomputed kernel, only the columns ``training`` are kept."""

        def pick(params: Params) -> Params:
            return {
                name: take(value, rows) if self._is_per_row(value) else value
                for name, value in params.items()
            }

        X = take(self.X, rows)
        return replace(
            self,
            X=take_columns(X, training) if self.pairwise else X,
            y=None if self.y is None else take(self.y, rows),
            fit_params=pick(self.fit_params),
            score_params=pick(self.score_params),
            split_params=pick(self.split_params),
            units=self.units.take(rows),
            has_outlier=None if self.has_outlier is None else self.has_outlier[rows],
        )

    def divide(self, split: Split) -> tuple[Sample, Sample]:
        training, test = split
        return self.subset(training, training), self.subset(test, training)

    def _is_per_row(self, value: object) -> bool:
        is_sized = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return is_sized and count_rows(value) == self.n

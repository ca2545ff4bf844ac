"""A grid over one or two columns of a table, with the others held at typical values."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import cast

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from narwhals.typing import IntoDataFrame

from .._checks import invalid_parameter, is_integer
from .._tables.table import Table
from .._typing import MatrixLike
from ..kernels._rows import dense

#: The grid reaches this share of a column's range beyond its ends.
_PADDING = 0.05


class Slicer:
    """A table, and the names of its columns."""

    def __init__(self, X: MatrixLike) -> None:
        self.X = dense(X)
        self.table = Table.of(self.X)
        self.labels: list[Hashable] = self.table.names if is_into_dataframe(X) else []
        self.names = [str(each) for each in self.labels or (f"x{j}" for j in range(self.width))]

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def is_numeric(self, column: int) -> bool:
        own = self.table.columns[column]
        return not (own.is_categorical or own.numbers is None or np.isnan(own.numbers).all())

    def values(self, columns: Sequence[int]) -> np.ndarray:
        return np.column_stack([np.asarray(self.table.columns[j].numbers, float) for j in columns])

    def position(self, feature: int | str) -> int:
        """Return the column of numbers that a name or a position stands for."""
        if is_integer(feature) and 0 <= feature < self.width:
            column = int(feature)
        elif feature in self.labels:
            column = self.labels.index(feature)
        else:
            raise invalid_parameter("feature", feature, "the name or the position of a column")
        if not self.is_numeric(column):
            raise ValueError(
                f"Column {self.names[column]!r} holds no numbers, so it cannot be an axis."
            )
        return column

    def axis(self, column: int, resolution: int) -> np.ndarray:
        values = self.values([column])
        values = values[~np.isnan(values)]
        padding = _PADDING * np.ptp(values) or 1
        return np.linspace(values.min() - padding, values.max() + padding, resolution)

    def _typical_row(self, column: int) -> int:
        """Return a row that has the column's median, or its commonest word."""
        if self.is_numeric(column):
            values = self.values([column])[:, 0]
            return int(values.argsort()[np.count_nonzero(~np.isnan(values)) // 2])
        own = self.table.columns[column]
        counts = own.counts * [cell is not None for cell in own.distinct]
        return int(counts[own.index].argmax())

    def grid(self, columns: Sequence[int], axes: Sequence[np.ndarray]) -> MatrixLike:
        """Return every combination of the axes' values, in X's own kind of container."""
        varied = dict(zip(columns, (each.ravel() for each in np.meshgrid(*axes)), strict=True))
        n = len(varied[columns[0]])
        if not self.labels:
            typical = [
                each.given[self._typical_row(j)] for j, each in enumerate(self.table.columns)
            ]
            are_numbers = self.table.columns[0].given.dtype.kind in "biuf"
            grid = np.tile(np.array(typical, float if are_numbers else object), (n, 1))
            grid[:, columns] = np.column_stack(list(varied.values()))
            return grid
        frame = nw.from_native(cast(IntoDataFrame, self.X), eager_only=True)
        cells = {
            series.name: varied.get(j, nw.maybe_reset_index(series[[self._typical_row(j)] * n]))
            for j, series in enumerate(frame.iter_columns())
        }
        return nw.from_dict(cells, backend=frame.implementation).to_native()

"""Columns of numbers, booleans, decimals and durations, in any spelling."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from .quantities import QuantityReader
from .reader import FEWEST_ROWS
from .spelling import as_number, decimal_mark_of
from .table import Column


class NumberReader(QuantityReader):
    """Reads numbers.

    Attributes
    ----------
    decimal_mark : str or None
        That of the training cells, if they were text and told it.
    has_percent_signs : bool
    """

    kind = "number"
    _noun = "numbers"
    decimal_mark: str | None = None
    has_percent_signs = False

    def __init__(self, column: Column, is_ranked: bool) -> None:
        if column.numbers is None:
            self.decimal_mark = decimal_mark_of(column.distinct)
            self.has_percent_signs = _has_percent_signs(column)
        self._fit(column, is_ranked)

    def _parse(self, column: Column) -> np.ndarray:
        if column.numbers is not None:
            return column.numbers
        mark = decimal_mark_of(column.distinct) or self.decimal_mark or "."
        return column.map(partial(as_number, decimal_mark=mark), float)

    def tidy(self, column: Column, values: np.ndarray) -> np.ndarray:
        return values

    def _of_commas(self, column: Column) -> Iterator[str]:
        if column.numbers is not None or self.decimal_mark or decimal_mark_of(column.distinct):
            return
        with_commas = (cell for cell in column.distinct if isinstance(cell, str) and "," in cell)
        if cell := next((each for each in with_commas if not math.isnan(as_number(each))), None):
            yield (
                f"{column} holds {cell!r}, which is read as {as_number(cell):g} but may mean "
                f"{as_number(cell, ','):g}. Convert it to numbers, as with the thousands and "
                "decimal options of pandas.read_csv."
            )

    def warnings(self, column: Column, values: np.ndarray) -> Iterator[str]:
        is_plain = column.numbers is not None and not self.has_percent_signs
        if is_plain and len(column) < FEWEST_ROWS:
            return
        yield from super().warnings(column, values)
        yield from self._of_commas(column)
        has_values = not np.isnan(values).all()
        if has_values and _has_percent_signs(column) != self.has_percent_signs:
            yield (
                f"{column} has percent signs in training or now, but not in both. '5%' is read as "
                "0.05. Write it the same way each time."
            )

    def warnings_of_training(self, column: Column, values: np.ndarray) -> Iterator[str]:
        yield from super().warnings_of_training(column, values)
        yield from self._of_commas(column)


def _has_percent_signs(column: Column) -> bool:
    cells = column.distinct if column.numbers is None else []
    return any(isinstance(cell, str) and cell.rstrip().endswith("%") for cell in cells)

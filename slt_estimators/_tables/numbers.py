"""Columns of numbers, booleans, decimals and durations, in any spelling."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np

from .._runtime.stop import stoppable
from .quantities import QuantityReader
from .reader import FEWEST_ROWS
from .spelling import Amount, as_amount, is_currency
from .table import Column


class NumberReader(QuantityReader):
    """Reads numbers.

    Attributes
    ----------
    decimal_mark : str or None
        That of the training cells, if they were text and had one.
    affix : str
        The commonest `Amount.unit` among them, or empty if none had any.
    """

    kind = "number"
    _noun = "numbers"
    decimal_mark: str | None = None
    affix = ""

    def __init__(self, column: Column, is_ranked: bool) -> None:
        if column.numbers is None:
            amounts = _amounts(column)
            by_point, by_comma = np.isfinite([each[:2] for each in amounts.values()]).sum(axis=0)
            if by_point != by_comma or any(each.is_ambiguous for each in amounts.values()):
                self.decimal_mark = "." if by_point >= by_comma else ","
            self.affix = commonest_unit(list(amounts.values()), column.counts)
        self._fit(column, is_ranked)

    def _number(self, amount: Amount) -> float:
        # Files of format 4 and earlier hold the affix in lower case, whether "mW" or "MW".
        if self.affix and amount.unit and self.affix not in (amount.unit, amount.unit.lower()):
            return math.nan
        if not amount.is_ambiguous:
            return amount.by_comma if math.isnan(amount.by_point) else amount.by_point
        if self.decimal_mark is not None:
            return amount.by_point if self.decimal_mark == "." else amount.by_comma
        # The training cells were typed. The readings differ a thousandfold, so their size tells.
        usual = abs(self.origin) or self.unit
        return min(amount[:2], key=lambda number: abs(math.log(abs(number) / usual)))

    def _parse(self, column: Column) -> np.ndarray:
        if column.numbers is not None:
            return column.numbers
        return column.map(lambda cell: self._number(as_amount(cell)), float)

    def tidy(self, column: Column, values: np.ndarray) -> np.ndarray:
        return values

    def _of_guess(self, column: Column, cell: Hashable) -> str:
        amount = as_amount(cell)
        read = self._number(amount)
        other = amount.by_comma if read == amount.by_point else amount.by_point
        return (
            f"{column} holds {cell!r}, which is read as {read:g} but may mean {other:g}. Convert "
            "it to numbers, as with the thousands and decimal options of pandas.read_csv."
        )

    def warnings(self, column: Column, values: np.ndarray) -> Iterator[str]:
        is_plain = column.numbers is not None and self.affix != "%"
        if is_plain and len(column) < FEWEST_ROWS:
            return
        yield from super().warnings(column, values)
        amounts = {} if is_plain else _amounts(column)
        # A point that is read as a decimal point is how programs write numbers, and no guess.
        guesses = (
            cell
            for cell, amount in amounts.items()
            if amount.is_ambiguous and ("," in str(cell) or self._number(amount) != amount.by_point)
        )
        if self.decimal_mark is None and (cell := next(guesses, None)):
            yield self._of_guess(column, cell)
        for cell, amount in amounts.items():
            if amount.is_number and (amount.unit == "%") != (self.affix == "%"):
                yield (
                    f"{column} has percent signs in training or now, but not in both: it holds "
                    f"{cell!r}. '5%' is read as 0.05. Write it the same way each time."
                )
                break
            is_new_unit = amount.unit not in ("", self.affix) and not is_currency(amount.unit)
            if is_new_unit and not math.isnan(self._number(amount)):
                yield (
                    f"{column} holds {cell!r}, which is read as {self._number(amount):g}, but had "
                    "no unit in training. Convert it to the numbers that it had then."
                )
                break

    def warnings_of_training(self, column: Column, values: np.ndarray) -> Iterator[str]:
        yield from super().warnings_of_training(column, values)
        amounts = {} if self.decimal_mark is None else _amounts(column)
        if not any(math.isnan(a.by_point) != math.isnan(a.by_comma) for a in amounts.values()):
            guesses = (cell for cell, each in amounts.items() if each.is_ambiguous)
            if cell := next((each for each in guesses if "," in str(each)), None):
                yield self._of_guess(column, cell)


def _amounts(column: Column) -> dict[Hashable, Amount]:
    return {cell: as_amount(cell) for cell in stoppable(column.distinct)}


def commonest_unit(amounts: list[Amount], counts: np.ndarray) -> str:
    """Return the unit that most rows have, or an empty one if none has any."""
    totals: Counter[str] = Counter()
    for amount, count in zip(amounts, counts.tolist(), strict=True):
        totals[amount.unit] += count * bool(amount.unit and amount.is_number)
    return max(sorted(totals), key=totals.__getitem__, default="")

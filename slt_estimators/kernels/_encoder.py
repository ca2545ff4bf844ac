"""From a table's columns to features of about unit size, by scikit-learn's transformers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn import config_context
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler

from .._fences import Fences
from .._state import Versioned
from ._tables import is_number, is_present, numbers, words

#: What a feature holds: a number's value, its rank, or an indicator of a word or a missing value.
N_KINDS = 3
VALUE, RANK, INDICATOR = range(N_KINDS)

#: A column keeps at most so many of its commonest words. The rest share one indicator.
_MOST_WORDS = 32
#: A column of more words than that is one of numbers if this share of them read as numbers.
_NUMERALS = 0.9
#: A value is taken as it is within so many standard deviations, and then bends towards the second.
STRAIGHT = 3.0
FURTHEST = 6.0
_N_QUANTILES = 128
#: Ranks double the features, which the rows of a wider table can no longer tell apart.
_MOST_RANKED_COLUMNS = 96


class TableEncoder(Versioned):
    """Fitted on construction, to a sample of the rows.

    Parameters
    ----------
    table : ndarray of shape (n_rows, n_columns)
        From `as_table`.
    names : sequence of str
        How error messages call the columns.

    Attributes
    ----------
    columns, kinds : ndarray of shape (n_features,)
        Each feature's column, and what it holds.
    """

    def __init__(self, table: np.ndarray, names: Sequence[str]) -> None:
        self.names = list(names)
        has_words = np.array([self._holds_words(table, j) for j in range(table.shape[1])])
        self.numeric = np.flatnonzero(~has_words)
        self.verbal = np.flatnonzero(has_words)
        self.takes_words = np.ones(len(self.numeric), dtype=bool)
        with config_context(transform_output="default"):
            columns = [*self._fit_numbers(table), self._fit_words(table)]
        self.columns = np.concatenate(columns)
        self.kinds = np.repeat([VALUE, RANK, INDICATOR, INDICATOR], list(map(len, columns)))

    def _holds_words(self, table: np.ndarray, j: int) -> bool:
        if table.dtype != object:
            return False
        present = table[is_present(table[:, j]), j]
        n_numbers = sum(map(is_number, present))
        n_strings = sum(isinstance(value, str | bytes) for value in present)
        if 2 * (n_numbers + n_strings) < len(present):
            kind = next(
                type(v) for v in present if not (is_number(v) or isinstance(v, str | bytes))
            )
            raise ValueError(
                f"Column {self.names[j]} holds values of type {kind.__name__}, and a learned "
                "kernel reads numbers, words and booleans. Convert the column, or drop it."
            )
        if n_numbers >= n_strings:
            return False
        has_many = len(set(words(present))) > _MOST_WORDS
        return not (has_many and np.isfinite(numbers(present)).mean() >= _NUMERALS)

    def _numbers(self, table: np.ndarray) -> np.ndarray:
        """A word among numbers, such as "?", counts as missing if the training rows had one too."""
        cells = table[:, self.numeric]
        values = numbers(cells)
        for j in self.numeric[np.isinf(values).any(axis=0)]:
            raise ValueError(f"Column {self.names[j]} holds infinity. Replace it, perhaps by NaN.")
        is_word = np.isnan(values) & is_present(cells)
        is_mostly_words = 2 * is_word.sum(axis=0) > len(table) + 1
        for j in self.numeric[is_mostly_words & ~self.takes_words]:
            raise ValueError(f"Column {self.names[j]} held numbers in training, and now has words.")
        return values

    def _fit_numbers(self, table: np.ndarray) -> list[np.ndarray]:
        values = self._numbers(table)
        is_missing = np.isnan(values)
        self.takes_words = (is_missing & is_present(table[:, self.numeric])).any(axis=0)
        self.takes_words |= is_missing.all(axis=0)
        self.flagged = np.flatnonzero(is_missing.any(axis=0) & ~is_missing.all(axis=0))
        n_steps = (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0)
        self.varying = np.flatnonzero(n_steps > 0)
        self.ranked = np.flatnonzero((n_steps > 1) & (len(self.varying) <= _MOST_RANKED_COLUMNS))
        if len(self.varying):
            varying = values[:, self.varying]
            fences = Fences.around(varying, np.ones(len(values)))
            self.origin = fences.median
            self.unit = fences.distance
            is_typical = ~fences.is_outside(varying)
            self.scaler = StandardScaler().fit(np.where(is_typical, self._in_units(values), np.nan))
        if len(self.ranked):
            self._fit_ranks(values[:, self.ranked])
        return [self.numeric[each] for each in (self.varying, self.ranked, self.flagged)]

    def _fit_ranks(self, values: np.ndarray) -> None:
        """Keep the transformers' result at each distinct quantile, to interpolate between.

        The transformer itself jumps at a tied value, so rounding to float32 would move a row far.
        """
        ranker = QuantileTransformer(n_quantiles=min(_N_QUANTILES, len(values)), subsample=None)
        scaler = StandardScaler().fit(ranker.fit_transform(values))
        levels = scaler.transform(ranker.transform(ranker.quantiles_))
        distinct = [np.unique(column, return_index=True) for column in ranker.quantiles_.T]
        self.knots = [knots for knots, _ in distinct]
        self.levels = [levels[first, j] for j, (_, first) in enumerate(distinct)]

    def _in_units(self, values: np.ndarray) -> np.ndarray:
        """Squares of these cannot overflow, however large or small the column's own units."""
        with np.errstate(over="ignore"):
            return ((values[:, self.varying] - self.origin) / self.unit).clip(-1e100, 1e100)

    def _fit_words(self, table: np.ndarray) -> np.ndarray:
        if not len(self.verbal):
            return self.verbal
        self.one_hot = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            min_frequency=2,
            max_categories=_MOST_WORDS,
            sparse_output=False,
        ).fit(words(table[:, self.verbal]))
        widths = [
            len(known) - (0 if rare is None else len(rare) - 1)
            for known, rare in zip(
                self.one_hot.categories_, self.one_hot.infrequent_categories_, strict=True
            )
        ]
        return np.repeat(self.verbal, widths)

    def vocabularies(self) -> Iterator[tuple[list[str | None], np.ndarray]]:
        """Yield each verbal column's known words, and their indicators followed by any other's."""
        owners = self.columns[np.isin(self.columns, self.verbal)]
        for j, column in enumerate(self.verbal):
            known = self.one_hot.categories_[j].tolist()
            cells = np.full((len(known) + 1, len(self.verbal)), None)
            cells[:, j] = [*known, "".join(filter(None, known)) + "?"]
            with config_context(transform_output="default"):
                yield known, self.one_hot.transform(cells)[:, owners == column]

    def transform(self, table: np.ndarray) -> np.ndarray:
        """Return the features. A missing number is the mean, and an unseen word a rare one."""
        if table.shape[1] != len(self.names):
            raise ValueError(
                f"X has {table.shape[1]} columns, but the kernel was learned on {len(self.names)}."
            )
        if not len(table):
            return np.empty((0, len(self.columns)))
        values = self._numbers(table)
        parts = []
        with config_context(transform_output="default", assume_finite=True):
            if len(self.varying):
                parts.append(_bend(self.scaler.transform(self._in_units(values))))
            if len(self.ranked):
                ranks = map(np.interp, values[:, self.ranked].T, self.knots, self.levels)
                parts.append(_bend(np.column_stack(list(ranks))))
            parts.append(np.isnan(values[:, self.flagged]))
            if len(self.verbal):
                parts.append(self.one_hot.transform(words(table[:, self.verbal])))
        return np.nan_to_num(np.hstack(parts, dtype=float), copy=False)


def _bend(z: np.ndarray) -> np.ndarray:
    straight = z.clip(-STRAIGHT, STRAIGHT)
    room = FURTHEST - STRAIGHT
    return straight + room * np.tanh((z - straight) / room)

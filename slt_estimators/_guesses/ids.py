"""Tell an ID from a measurement."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable

import numpy as np
from scipy.stats import rankdata

#: A column with at most this many distinct values can be a category, whatever they look like.
FEW_VALUES = 32
#: A statistic of this many standard errors is no chance, even among many columns.
CLEAR_Z_SCORE = 4.0
#: Cells nearly all differ if there are this many values for each row. Real IDs have a few repeats.
_NEARLY_ALL = 0.95
#: In this many rows or fewer, whole numbers may well all differ without being IDs.
_FEW_ROWS = 20
#: A table has at most this many columns that tell copies apart: IDs, and the times of entry.
_MOST_IDS = 8
#: Columns are screened on about this many rows, so that a wide table is not sorted whole.
_SCREENED_ROWS = 500
#: Whole numbers count the rows if measurements in their range would repeat this many times as
#: often as they do.
_MISSING_REPEATS = 5
#: Of two adjacent steps in a sorted sample, one is at least twice the other two times in three.
#: Values in which that happens in more than this share of the pairs look sorted.
_UNEVEN_SHARE = 0.5
_TIME_WORDS = "date|time|timestamp|datetime|ts|epoch|unix|year|month|week|day|period"
_TIME_NAME = re.compile(rf"\b({_TIME_WORDS})\b|\bat$")
#: Names that say what a counter measures.
_TIME_OR_DOSE_NAME = re.compile(rf"\b({_TIME_WORDS}|t|hour|minute|second|step|age|dose)s?\b")
#: Names such as "user_id" and "rowNumber", and those that pandas gives an index that it saves.
_ID_NAME = re.compile(
    r"\b((u|uu|gu)?id|identifier|key|idx|row|row ?(id|num|number))$|^id\b"
    r"|^(index|unnamed \d+|index level \d+|)$"
)
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def _says(pattern: re.Pattern[str], name: Hashable) -> bool:
    if not isinstance(name, str):
        return False
    return pattern.search(_BETWEEN_WORDS.sub(" ", name).strip().lower()) is not None


def has_id_name(name: Hashable) -> bool:
    return _says(_ID_NAME, name)


def has_time_name(name: Hashable) -> bool:
    return _says(_TIME_NAME, name)


def nearly_all_differ(n_values: int, n_rows: int) -> bool:
    return n_values > FEW_VALUES and n_values >= _NEARLY_ALL * n_rows


def are_distinct_integers(numbers: np.ndarray) -> bool:
    """Whether the numbers that are not missing are whole, and nearly all differ."""
    known = numbers[np.isfinite(numbers)]
    return not (known % 1).any() and nearly_all_differ(len(np.unique(known)), len(known))


def _mostly_differ(values: np.ndarray) -> bool:
    """Whether most rows have a value of their own. The commonest may be the mark for a gap."""
    counts = np.unique(values, return_counts=True)[1]
    return bool(np.count_nonzero(counts == 1) > max(_FEW_ROWS, (len(values) - counts.max()) / 2))


def possible_ids(X: np.ndarray) -> list[int]:
    """Return the columns that could be all that tells copies apart, the most distinct first.

    They hold whole numbers, or the hashes of words or dates. Many a measurement passes too.
    """
    screened = X[:: len(X) // _SCREENED_ROWS + 1].astype(float)
    are_whole = np.flatnonzero(~(np.floor(screened) < screened).any(axis=0))
    found = [int(j) for j in are_whole if _mostly_differ(screened[:, j])]
    n_values = {j: len(np.unique(X[:, j])) for j in found if _mostly_differ(X[:, j])}
    return sorted(n_values, key=n_values.__getitem__, reverse=True)[:_MOST_IDS]


def counts_rows(numbers: np.ndarray) -> bool:
    """Whether these are whole numbers that hardly repeat, where measurements would."""
    if not are_distinct_integers(numbers):
        return False
    known = numbers[np.isfinite(numbers)].astype(float)
    n_repeats = len(known) - len(np.unique(known))
    return bool(len(known) ** 2 / 2 / np.ptp(known) > _MISSING_REPEATS * (1 + n_repeats))


def mirrors_sort(
    name: Hashable, counter: np.ndarray, y: np.ndarray, others: Iterable[np.ndarray]
) -> bool:
    """Whether a counter was given to rows that had been sorted by y, and says nothing else.

    y holds class numbers, or targets in columns. ``others`` are the table's other columns.
    """
    if _says(_TIME_OR_DOSE_NAME, name) or not np.ptp(y):
        return False
    _, places, counts = np.unique(counter, return_inverse=True, return_counts=True)
    is_sound = (counts[places] == 1) & np.isfinite(counter)
    counter, y = counter[is_sound].astype(float), y[is_sound]
    order = counter.argsort()
    if y.ndim == 2:
        return any(_is_sorted_sample(target) for target in y[order].T)
    if np.count_nonzero(np.diff(y[order])) >= len(np.unique(y)):  # some class has several runs
        return False
    if len(np.unique(np.sign(np.diff(counter)))) == 1:
        return True
    # The file was shuffled since. Then other columns follow the counter only from class to class,
    # whereas those that go with a dose follow it within each class too.
    ranks = rankdata(counter)
    pairs = [(rankdata(other[is_sound]), ranks) for other in others]
    overall = max(_z_score(*pair, 0 * y) for pair in pairs)
    return overall > CLEAR_Z_SCORE > max(_z_score(*pair, y) for pair in pairs)


def _is_sorted_sample(values: np.ndarray) -> bool:
    """Sorted draws rise by very uneven steps. A curve in time rises more smoothly."""
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    if (steps < 0).any() or not steps.any():
        return False
    smaller, larger = np.sort([steps[1:], steps[:-1]], axis=0)
    return bool(np.mean(2 * smaller <= larger) > _UNEVEN_SHARE)


def _z_score(first: np.ndarray, second: np.ndarray, labels: np.ndarray) -> float:
    """Return the size of their correlation within the classes, in standard errors."""
    sizes = np.bincount(labels).clip(1)
    a, b = (each - (np.bincount(labels, each) / sizes)[labels] for each in (first, second))
    return float(abs(a @ b) / (np.linalg.norm(a * b) or 1.0))

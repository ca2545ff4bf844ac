"""Every rule that tells a copied row from an honest repeat, and an ID from a measurement.

A *copy* is a row that was entered again, as by a join or by oversampling. It is no new evidence. A
*repeat* is a separate observation that came out the same, as rows of a few categories often do.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable, Iterable

import numpy as np

#: A column with at most this many distinct values can be a category, whatever they look like.
FEW_VALUES = 32

#: Equal rows are copies if half of the columns still tell this share of the distinct rows apart.
#: Where rows repeat because they have few possible values, half of the columns tell far fewer.
_TOLD_APART_BY_HALF = 0.9
#: Equal rows are repeats if the distinct rows are less than this share of all. Nobody enters every
#: row ten times over.
_FEWEST_DISTINCT = 0.1
#: Rows must repeat if the columns' values combine in at most this many ways for each distinct row.
_COMBINATIONS_PER_ROW = 1000
#: One X with two labels may be a typing error. It takes this many to show that X itself recurs.
_FEWEST_CONFLICTS = 5
#: They must also be at least this share of the distinct rows.
_CONFLICTING_SHARE = 0.02

#: Copies flatter a candidate that interpolates, which typically doubles the error on the other
#: rows. So they cannot tip a choice of model until they are about this share of all rows.
_HARMLESS_SHARE = 0.1
#: Held-out rows that are copies of training rows are worth a warning from this share on.
_NOTABLE_SHARE = 0.01
#: Fewer copied held-out rows than this may be accidents, whatever their share.
_FEWEST_HELD_OUT_COPIES = 3

#: In this many rows or fewer, whole numbers may well all differ without being IDs.
_FEW_ROWS = 20
#: Whole numbers that all differ count the rows, if measurements in their range would be expected
#: to repeat this many times.
_EXPECTED_REPEATS = 5
#: Words are IDs if this share of the rows have a word of their own.
_DISTINCT_WORDS = 0.98
#: Names such as "id", "user_id", "rowNumber", and those that pandas gives an index that it saves.
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(u?u?id|key|idx|row|row[_ ]?(id|num|number)))$|[a-z](Id|ID)$"
    r"|^(index|Unnamed: \d+|__index_level_\d+__|)$"
)


def mix_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return one hash for two, in which their order counts."""
    return first * np.uint64(0x9E3779B97F4A7C15) + second


def find_first_copies(columns: Iterable[np.ndarray], of_targets: np.ndarray) -> np.ndarray:
    """Return each row's first copy, from hashes of its columns, or groups of them, and of its y.

    Rows that may be repeats count as distinct, so each is its own first copy.
    """
    halves = [np.zeros_like(of_targets), of_targets]
    for j, keys in enumerate(columns):
        halves[j % 2] = mix_keys(halves[j % 2], keys)
    _, firsts, group = np.unique(mix_keys(*halves), return_index=True, return_inverse=True)
    by_half = max(len(np.unique(half)) for half in halves)
    are_few = len(firsts) < _FEWEST_DISTINCT * len(group)
    may_be_repeats = are_few or by_half < _TOLD_APART_BY_HALF * len(firsts)
    return np.arange(len(group)) if may_be_repeats else firsts[group]


def has_many_copies(first_copy: np.ndarray) -> bool:
    """Whether there are enough copies to tip a choice of model."""
    return bool(np.mean(first_copy != np.arange(len(first_copy))) > _HARMLESS_SHARE)


def are_worth_a_warning(is_copied: np.ndarray) -> bool:
    """``is_copied`` marks the held-out rows that are copies of training rows."""
    return is_copied.sum() >= max(_FEWEST_HELD_OUT_COPIES, _NOTABLE_SHARE * len(is_copied))


def void_a_certificate(is_copied: np.ndarray) -> bool:
    return is_copied.sum() >= max(_FEWEST_HELD_OUT_COPIES, _HARMLESS_SHARE * len(is_copied))


def _are_counts(weight: np.ndarray) -> bool:
    return not (weight % 1).any() and weight.max() > 1


def are_surely_repeats(columns: Iterable[np.ndarray], y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether the distinct rows' weights count separate observations.

    Learning asks this, and needs more proof than `find_first_copies` does: a copy that it took for
    a repeat would pass for data without noise.
    """
    if not _are_counts(weight):
        return False
    every_column = itertools.chain(columns, y.reshape(len(y), -1).T)
    n_values = np.array([len(np.unique(each)) for each in every_column])
    is_crowded = np.log(n_values).sum() <= np.log(_COMBINATIONS_PER_ROW * len(y))
    return bool(is_crowded and n_values.max() <= FEW_VALUES)


def inputs_recur(keys: np.ndarray, weight: np.ndarray) -> bool:
    """Whether the same X comes up again and again, and so will among new rows.

    ``keys`` hash the X of each distinct pair of X and label. Mere copies or weights look the same,
    except that they never give one X two labels.
    """
    n_conflicts = len(keys) - len(np.unique(keys))
    enough = max(_FEWEST_CONFLICTS, _CONFLICTING_SHARE * len(keys))
    return _are_counts(weight) and n_conflicts >= enough


def _are_distinct_integers(numbers: np.ndarray) -> bool:
    is_whole = np.isfinite(numbers).all() and not (numbers % 1).any()
    return bool(is_whole and len(np.unique(numbers)) == len(numbers))


def may_be_id(numbers: np.ndarray) -> bool:
    """Whether a column could be all that tells copies apart. Hashed words count too."""
    if len(numbers) <= _FEW_ROWS or len(np.unique(numbers[:_FEW_ROWS])) < _FEW_ROWS:
        return False
    return _are_distinct_integers(numbers)


def counts_rows(numbers: np.ndarray) -> bool:
    """Whether these are whole numbers that never repeat, where measurements would."""
    n = len(numbers)
    if n <= FEW_VALUES or not _are_distinct_integers(numbers):
        return False
    return bool(n * n / 2 > _EXPECTED_REPEATS * np.ptp(numbers.astype(float)))


def is_named_id(name: Hashable, numbers: np.ndarray) -> bool:
    """A counter may be a time or a dose, so only its name can make it an ID for sure."""
    has_the_name = isinstance(name, str) and _ID_NAME.search(name.strip()) is not None
    return has_the_name and len(numbers) > FEW_VALUES and _are_distinct_integers(numbers)


def are_id_words(distinct_share: float) -> bool:
    """Whether a column of single words holds IDs, given its distinct cells over its rows."""
    return distinct_share >= _DISTINCT_WORDS

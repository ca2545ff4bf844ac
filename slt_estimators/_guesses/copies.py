"""Tell a copied row from an honest repeat.

A *copy* is a row that was entered again, as by a join or by oversampling. It is no new evidence. A
*repeat* is a separate observation that came out the same, as rows of a few categories often do.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from .ids import FEW_VALUES

ReadRows = Callable[[np.ndarray], np.ndarray]

#: Equal rows are copies if their pairs outnumber what chance predicts by this factor. Real columns
#: are correlated, so honest repeats come out somewhat more often than predicted.
_EXCESS_FACTOR = 2.0
#: The excess must also be this many standard deviations of a Poisson count.
_EXCESS_DEVIATIONS = 3.0
#: That prediction is made from at most this many of a class's distinct rows.
_SAMPLED_ROWS = 2000
#: A wider table is first hashed down to this many bundles of adjacent columns.
MOST_BUNDLES = 64
#: A division of the columns is used only if this share of the pairs differ in both of its parts.
#: With fewer, the prediction would multiply a few pairs by large odds.
_LEAST_UNLIKE_SHARE = 0.1
#: If this many distinct rows all have counts with a common divisor, each was entered that often.
#: Chance does that less than once in 250 times.
_FEWEST_MULTIPLES = 8
#: Fewer copies than this are harmless, whatever their share of a class.
_FEWEST_HARMFUL = 3
#: Copies are worth a warning if they change some class's share of the rows by this factor.
_SHIFTED_SHARE = 1.2
#: Rows must repeat if the columns' values combine in at most this many ways for each distinct row.
_COMBINATIONS_PER_ROW = 1000
#: One X with two labels may be a typing error. It takes this many to show that X itself recurs.
_FEWEST_CONFLICTS = 5
#: They must also be at least this share of the distinct rows.
_CONFLICTING_SHARE = 0.02

#: Copies flatter a candidate that interpolates, which typically doubles the error on the other
#: rows. So they cannot tip a choice of model until they are about this share of a class.
_HARMLESS_SHARE = 0.1


def mix_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return one hash for two, in which their order counts."""
    return first * np.uint64(0x9E3779B97F4A7C15) + second


def find_first_copies(
    of_inputs: np.ndarray, of_targets: np.ndarray, has_classes: bool, read: ReadRows
) -> np.ndarray:
    """Return each row's first copy. A row that is no copy, or may be a repeat, is its own.

    Each class is judged on its own, since often only the rare one is oversampled.

    Parameters
    ----------
    of_inputs, of_targets : ndarray of shape (n,)
        A hash of each row's X, and of its y.
    has_classes : bool
    read : callable
        From indices to those rows of X, as a dense array of floats.
    """
    keys = mix_keys(of_inputs, of_targets)
    _, firsts, distinct, counts = np.unique(keys, True, True, True)
    if len(firsts) == len(keys):
        return np.arange(len(keys))
    labels = np.unique(of_targets[firsts] * np.uint64(has_classes), return_inverse=True)[1]
    all_repeat = (2 * np.bincount(labels) <= np.bincount(labels, counts)).all()
    must_repeat = (all_repeat and inputs_recur(of_inputs[firsts], counts)) or (
        len(firsts) <= FEW_VALUES and _has_few_values(read(firsts))
    )
    n_copies = np.ones(len(firsts), dtype=int)
    for label in np.unique(labels[counts > 1]):
        own = np.flatnonzero(labels == label)
        multiple = np.gcd.reduce(counts[own]) if len(own) >= _FEWEST_MULTIPLES else 1
        sampled = firsts[own[:_SAMPLED_ROWS]]  # they are in the order of their hashes
        columns = read(sampled)
        if not has_classes:
            columns = np.column_stack([columns, of_targets[sampled].astype(float)])
        are_repeats = must_repeat or _may_be_chance(columns, counts[own] // multiple)
        n_copies[own] = multiple if are_repeats else counts[own]

    # Equal rows are interchangeable, so any runs of them of the right length can be the copies.
    order = np.argsort(distinct, kind="stable")
    place_among_equals = np.arange(len(keys)) - np.repeat(counts.cumsum() - counts, counts)
    first_copy = np.empty_like(order)
    first_copy[order] = order[np.arange(len(keys)) - place_among_equals % n_copies[distinct[order]]]
    return first_copy


def _has_few_values(rows: np.ndarray) -> bool:
    """Whether a few distinct rows look like categories. A measurement would tell most apart."""
    most_values = max(len(np.unique(column)) for column in rows.T)
    return rows.shape[1] == 1 or most_values <= max(len(rows) / 2, 4)


def is_within_chance(n_pairs: float, expected: float, factor: float = _EXCESS_FACTOR) -> bool:
    """Whether a number of equal pairs is no more than independent rows might give."""
    return n_pairs <= factor * expected + _EXCESS_DEVIATIONS * expected**0.5


def _may_be_chance(rows: np.ndarray, counts: np.ndarray) -> bool:
    """Whether independent draws explain these counts. ``rows`` go with the first counts."""
    n_equal_pairs = counts @ (counts - 1) / 2
    scale = (len(counts) / len(rows)) ** 2
    predictions = _pairs_by_chance(rows, counts[: len(rows)].astype(float))
    return any(is_within_chance(n_equal_pairs, scale * each) for each in predictions)


def _pairs_by_chance(rows: np.ndarray, counts: np.ndarray) -> Iterator[float]:
    """Yield predictions of the number of equal pairs, from pairs that are only partly equal.

    Divide the columns into two parts. Let a and b count the pairs that are equal in one part alone,
    and c those equal in neither. If the parts are independent, ``a b / c`` pairs are equal in both.
    Copies add to none of a, b and c. Parts that depend on each other, as the columns of a one-hot
    code do, predict too few. So several divisions are tried, and any one may explain the count.
    """
    yield 0.0
    if rows.shape[1] == 1:  # on a grid, about twice as many pairs are one step apart as are equal
        order = rows[:, 0].argsort()
        steps = np.diff(rows[order, 0])
        is_one_step = steps < 1.5 * steps.min(initial=np.inf)
        if 2 * is_one_step.sum() > len(steps):
            yield (counts[order[1:]] * counts[order[:-1]])[is_one_step].sum() / 2
        return

    def n_pairs(keys: np.ndarray) -> float:
        totals = np.bincount(np.unique(keys, return_inverse=True)[1], counts)
        return (totals @ totals - counts @ counts) / 2

    bundles = _hash_bundles(rows)
    whole = bundles.sum(axis=0)
    n_all = n_pairs(0 * whole)
    for part in [*bundles, *bundles.cumsum(axis=0)[1:-1]]:
        a, b = n_pairs(part), n_pairs(whole - part)
        if (c := n_all - a - b) > _LEAST_UNLIKE_SHARE * n_all:
            yield a * b / c


def _hash_bundles(rows: np.ndarray) -> np.ndarray:
    """Return a hash of each bundle of columns in each row. Their sum is a hash of several."""
    width = rows.shape[1]
    bits = (rows.T + 0.0).view(np.uint64)  # the sum makes -0.0 equal to 0.0
    odd = np.random.default_rng(0).integers(2**63, size=(width, 1), dtype=np.uint64) | np.uint64(1)
    hashes = (bits ^ (bits >> np.uint64(32))) * odd
    return np.add.reduceat(hashes, np.arange(0, width, -(-width // MOST_BUNDLES)))


def has_many_copies(first_copy: np.ndarray, labels: np.ndarray) -> bool:
    """Whether some class has enough copies to tip a choice of model."""
    n_copies = np.bincount(labels, first_copy != np.arange(len(labels)))
    return bool(
        (n_copies >= np.maximum(_HARMLESS_SHARE * np.bincount(labels), _FEWEST_HARMFUL)).any()
    )


def shift_class_shares(first_copy: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the classes' shares among the distinct rows differ from those among all."""
    distinct = np.bincount(labels, first_copy == np.arange(len(labels)))
    totals = np.bincount(labels)
    ratios = (totals / totals.sum()) / (distinct / distinct.sum())
    is_shifted = (ratios > _SHIFTED_SHARE) & (totals - distinct >= _FEWEST_HARMFUL)
    return bool(is_shifted.any() or (ratios < 1 / _SHIFTED_SHARE).any())


def _are_counts(weight: np.ndarray) -> bool:
    return not (weight % 1).any() and weight.max() > 1


def are_surely_repeats(columns: Iterable[np.ndarray], y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether the distinct rows' weights count separate observations.

    Learning asks this of weights too, and needs more proof than `find_first_copies` does: a copy
    that it took for a repeat would pass for data without noise.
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

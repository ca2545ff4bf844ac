"""Tell rows that were entered twice from rows that are equal by chance."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

#: Rows of few possible values repeat by chance, and then half of the columns tell far fewer of them
#: apart than all do. Copies are suspected if half still tell this share apart.
_TOLD_APART_BY_HALF = 0.9
#: Nobody enters every row ten times over, so fewer distinct rows than this are chance too.
_FEWEST_DISTINCT = 0.1
#: Copies flatter a candidate that interpolates, which typically doubles the error on the other
#: rows. So they cannot tip the choice until they are about this share of all rows.
HARMLESS_COPIES = 0.1
#: A column of whole numbers that all differ may be an ID, if there are more rows than this.
_FEW_ROWS = 20


def may_be_id(numbers: np.ndarray) -> bool:
    """Words are hashed to whole numbers, and so count too."""
    if len(numbers) <= _FEW_ROWS or len(np.unique(numbers[:_FEW_ROWS])) < _FEW_ROWS:
        return False
    is_whole = np.isfinite(numbers).all() and not (numbers % 1).any()
    return bool(is_whole and len(np.unique(numbers)) == len(numbers))


def find_first_copies(columns: Iterable[np.ndarray], of_targets: np.ndarray) -> np.ndarray:
    """Return each row's first copy, from hashes of its columns, or groups of them, and of its y.

    Rows that may be equal by chance count as distinct.
    """
    halves = [np.zeros_like(of_targets), of_targets]
    for j, keys in enumerate(columns):
        halves[j % 2] = mix_keys(halves[j % 2], keys)
    _, firsts, group = np.unique(mix_keys(*halves), return_index=True, return_inverse=True)
    by_half = max(len(np.unique(half)) for half in halves)
    is_crowded = len(firsts) < _FEWEST_DISTINCT * len(group)
    is_chance = is_crowded or by_half < _TOLD_APART_BY_HALF * len(firsts)
    return np.arange(len(group)) if is_chance else firsts[group]


def mix_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return one hash for two, in which their order counts."""
    return first * np.uint64(0x9E3779B97F4A7C15) + second

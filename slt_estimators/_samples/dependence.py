"""Find which rows depend on each other: read ``groups``, and settle a sample's units.

The units come from its groups, its ``cv``, its dates and its copies, in that order.
"""

from __future__ import annotations

import warnings
from collections.abc import Hashable

import numpy as np
from sklearn import model_selection

from .._checks import is_integer
from .._guesses.copies import has_many_copies, shift_class_shares
from .._guesses.rows import RowGuesses
from .._tables.spelling import as_word, fold
from .._tables.table import Column, Table, as_frame
from .._typing import MatrixLike
from .sample import Sample, UnitKind, Units
from .splits import CV


def read_groups(groups: MatrixLike, n_rows: int) -> np.ndarray:
    """Return one sortable value for each row. Of several columns, each combination is a group."""
    if as_frame(groups) is None:
        groups = np.asarray(groups, dtype=object if isinstance(groups, list | tuple) else None)
        if groups.ndim == 0:
            raise ValueError(f"groups must hold a value for each row; got {groups.item()!r}.")
        groups = groups.reshape(len(groups), -1)
    table = Table.of(groups)
    if table.n_rows != n_rows:
        raise ValueError(f"groups has {table.n_rows} values, but X has {n_rows} rows.")
    columns = list(map(_read_column, table.columns))
    if len(columns) == 1:
        return columns[0]
    numbered = np.column_stack([np.unique(each, return_inverse=True)[1] for each in columns])
    return np.unique(numbered, axis=0, return_inverse=True)[1].ravel()


def _read_column(column: Column) -> np.ndarray:
    """Return the values as they are, if they can serve so: a caller's splitter may read them."""
    if column.given.dtype == object:  # a tuple names a group, though it is no cell of a table
        cells = (str(each) if isinstance(each, tuple) else each for each in column.given)
        column = Column(column.name, np.fromiter(cells, object, len(column)))
    words = list(map(as_word, column.distinct))
    if None in words:
        rows = np.flatnonzero(np.array([word is None for word in words])[column.index])
        raise ValueError(
            f"groups is missing (None, NaN or blank) in {len(rows):,} rows, first in row "
            f"{rows[0]}. Give each of them its group, or a new one of its own, or drop them."
        )
    spellings: dict[str, Hashable] = {}
    firsts = [
        spellings.setdefault(fold(str(word)), cell)
        for word, cell in zip(words, column.distinct, strict=True)
    ]
    if len(spellings) < len(firsts):
        pair = next(
            each for each in zip(firsts, column.distinct, strict=True) if each[0] is not each[1]
        )
        warnings.warn(
            f"groups holds both {pair[0]!r} and {pair[1]!r}, which are taken for one group. If "
            "they are two, number the groups.",
            stacklevel=2,
        )
    elif len(set(map(type, firsts))) == 1:
        return column.given
    return np.unique(list(map(str, firsts)), return_inverse=True)[1][column.index]


#: The splitters that treat all rows alike, by which a caller says that the rows are independent.
_OF_ROWS = (
    model_selection.KFold,
    model_selection.StratifiedKFold,
    model_selection.RepeatedKFold,
    model_selection.RepeatedStratifiedKFold,
    model_selection.ShuffleSplit,
    model_selection.StratifiedShuffleSplit,
    model_selection.LeaveOneOut,
    model_selection.LeavePOut,
)
#: The splitters that treat all groups alike. Any that is in neither list may stand for time.
_OF_GROUPS = (
    model_selection.GroupKFold,
    model_selection.StratifiedGroupKFold,
    model_selection.GroupShuffleSplit,
    model_selection.LeaveOneGroupOut,
    model_selection.LeavePGroupsOut,
)
#: With fewer distinct times than this, a series is cut between rows, and not between times.
_FEWEST_TIMES = 20
_SHIFTED_SHARES = (
    "Some rows are copies of others, and that changes the classes' shares. Copies are held out "
    "together, and any promise is for the distinct rows, with the shares that those have. If they "
    "were oversampled, pass each row once, and use class_weight or oversample within a pipeline."
)


def find_units(sample: Sample, guesses: RowGuesses, cv: CV) -> tuple[Units, list[Warning]]:
    """Return the units, and what the user should be told of them."""
    groups = None if sample.groups is None else np.unique(sample.groups, return_inverse=True)[1]
    is_default = cv is None or is_integer(cv)
    obstacle = ""
    if not (is_default or type(cv) in _OF_ROWS or (groups is not None and type(cv) in _OF_GROUPS)):
        obstacle = (
            "this cv may stand for time or for groups that were not passed, and then the rows are "
            "not independent. Pass groups with a group splitter, or judge the model by best_score_."
        )
    if isinstance(cv, model_selection.TimeSeriesSplit):
        return Units(UnitKind.TIME, groups, True, obstacle), []
    if groups is not None:
        are_dated = not sample.pairwise and bool(guesses.dates)
        return Units(UnitKind.GROUP, groups, True, obstacle, are_dated_groups=are_dated), []
    if is_default and not sample.pairwise and guesses.date_order is not None:
        source, times = guesses.date_order
        if len(np.unique(times)) < _FEWEST_TIMES:
            times = times.argsort(kind="stable").argsort()[guesses.first_copy]
        obstacle = (
            f"the rows are in the order of {source}, and no theorem covers the future of a time "
            "series. If they really are independent, shuffle them, or give a search "
            "cv=KFold(shuffle=True)."
        )
        return Units(UnitKind.TIME, times, True, obstacle, is_guessed_series=True), []

    first_copy = guesses.first_copy
    if (first_copy == np.arange(sample.n)).all():
        return Units(obstacle=obstacle), []
    labels = np.unique(guesses.of_targets * np.uint64(guesses.has_classes), return_inverse=True)[1]
    units = Units(UnitKind.COPIES, first_copy, has_many_copies(first_copy, labels), obstacle)
    return units, [UserWarning(_SHIFTED_SHARES)] if shift_class_shares(first_copy, labels) else []

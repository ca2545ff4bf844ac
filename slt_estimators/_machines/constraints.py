"""Read ``monotonic_cst``: which columns f must rise in, and which it must fall in."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import scipy.sparse as sp

from .._checks import invalid_parameter, is_number
from .._problems.bases.ramps import Constraints
from .._problems.rows.targets import Labels, Targets
from .._problems.rows.training import TrainingSet
from .._tables.encoder import EncodedTable
from .._tables.spelling import as_word
from .._tables.table import Column, place_of_column
from .._typing import ArrayLike

MonotonicCst = Mapping[Hashable, int] | ArrayLike | None


def _signs_of_columns(given: MonotonicCst, names: Sequence[Hashable]) -> np.ndarray:
    if isinstance(given, Mapping):
        places = [place_of_column(name, names, "monotonic_cst") for name in given]
        by_place = dict(zip(places, given.values(), strict=True))
        signs = [by_place.get(place, 0) for place in range(len(names))]
    else:
        signs = np.ravel(np.asarray(given, dtype=object)).tolist()
    if len(signs) != len(names) or not all(is_number(s) and s in (1, 0, -1) for s in signs):
        expected = f"1, -1 or 0 for each of the {len(names)} columns, or a dict of them by name"
        raise invalid_parameter("monotonic_cst", given, expected)
    return np.array(signs, dtype=int)


def _refuse_what_has_no_ramps(training: TrainingSet, targets: Targets) -> None:
    obstacles = {
        "kernel='precomputed'": training.is_gram,
        "sparse X": sp.issparse(training.X),
        "rows that are no numbers": training.X.dtype == object,
        "several targets": targets.y.size > training.n,
        "more than two classes": isinstance(targets, Labels) and len(targets.classes) > 2,
    }
    if found := [what for what, is_met in obstacles.items() if is_met]:
        raise ValueError(f"monotonic_cst does not support {found[0]}.")


def _ordering_feature(column: Column, kind: str, suffixes: list[str]) -> tuple[str, int]:
    """Return the suffix of the feature that puts a column in order, and 1 if it rises with it."""
    if kind in ("number", "date", "ignored"):
        return "", 1
    if not len(column.levels):
        raise ValueError(
            f"{column} is read as the kind {kind!r}, which has no order, so monotonic_cst cannot "
            "constrain it. Give it an ordered categorical type, or pass "
            "LearnedKernel(column_kinds=...) to read it as a number."
        )
    # A category with two values has no level, but an indicator for one of them at least.
    own = [f"={as_word(level)}" for level in column.levels if level in column.distinct]
    options = [("__level", 1), *zip([*own[-1:], *own[:1]], (1, -1), strict=False)]
    return next((each for each in options if each[0] in suffixes), options[0])


def read_constraints(
    given: MonotonicCst,
    names: Sequence[Hashable],
    training: TrainingSet,
    targets: Targets,
    table: EncodedTable | None,
) -> Constraints | None:
    """Return the constraints on the features, or None if there are none."""
    _refuse_what_has_no_ramps(training, targets)
    signs = _signs_of_columns(given, names)
    if table is None:
        found = Constraints(
            signs, np.arange(len(signs)), signs != 0, np.zeros(len(signs), dtype=bool)
        )
        return found if signs.any() else None
    encoder = table.encoder
    suffixes = np.array([each for reader in encoder.readers for each in reader.suffixes()], str)
    suffixes, columns = suffixes[encoder.order], encoder.columns
    of_features = np.zeros(len(columns), dtype=int)
    for j in np.flatnonzero(signs).tolist():
        own = encoder.readers[j].suffixes()
        suffix, direction = _ordering_feature(table.table.columns[j], encoder.kinds[j], own)
        of_features[(columns == j) & (suffixes == suffix)] = direction * signs[j]
    is_constrained = signs[columns] != 0
    found = Constraints(of_features, columns, is_constrained, suffixes == "__missing")
    return found if is_constrained.any() else None

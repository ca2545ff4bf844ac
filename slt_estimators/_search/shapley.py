"""Contributions of any model, from its predictions alone.

They are Shapley values, estimated from sampled orders of the columns. Each order leads from a
background row to the row that is explained, one column at a time, and so adds up exactly. The
orders are fixed, so a row's contributions do not depend on the rows beside it.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from .._families.blend import PROBABILITY_FLOOR
from .._problems.functions.contributions import not_defined, with_base
from .._problems.rows.background import at_quantiles
from .._runtime.memory import require_result
from .._runtime.threads import slices
from .._samples.sample import Sample, as_columns, take
from .._state import Versioned
from .._tables.encoder import as_saved_name
from .._tables.table import Column, Table, are_records, as_frame
from .._typing import MatrixLike

#: The background has this many rows, and each has one order and its reverse. A pair is exact for
#: interactions of two columns.
_BACKGROUND_ROWS = 64
#: Each column's background is its quantiles among this many training rows.
_SAMPLED_ROWS = 2000
#: The model is called on about this many cells at a time.
_CELLS_AT_ONCE = 2**20


def _scores(model: BaseEstimator, X: MatrixLike) -> np.ndarray:
    """Return what is explained, of shape (n, n_outputs)."""
    if not is_classifier(model):
        return as_columns(model.predict(X)).astype(float)
    if hasattr(model, "decision_function"):
        return as_columns(model.decision_function(X))
    if not hasattr(model, "predict_proba") or np.ndim(model.classes_[0]):
        raise not_defined(f"for {type(model).__name__}, which has no score for each class")
    # A forest gives probabilities of exactly 0.
    logs = np.log(model.predict_proba(X) + PROBABILITY_FLOOR)
    return np.diff(logs) if logs.shape[1] == 2 else logs


def _in_container_of(X: MatrixLike, columns: list[Column]) -> MatrixLike:
    """Return the columns as the kind of table that X is, which is what the model takes."""
    if (frame := as_frame(X)) is not None:
        cells = {c.name: c.given.tolist() if c.given.dtype == object else c.given for c in columns}
        made = nw.from_dict(cast(dict, cells), backend=frame.implementation)
        categories = [
            made[cast(str, c.name)].cast(nw.Categorical) for c in columns if c.is_categorical
        ]
        return made.with_columns(categories).to_native()
    if isinstance(X, Mapping) or are_records(X):
        names = [each.name for each in columns]
        rows = zip(*(each.given.tolist() for each in columns), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]
    return np.column_stack([each.given for each in columns])


class SampledShapley(Versioned):
    """Saved with a search. It keeps some cells of each column, each in an order of its own.

    Raises a ValueError if the rows are no table.
    """

    def __init__(self, training: Sample) -> None:
        random = np.random.default_rng(0)
        rows = np.sort(random.permutation(training.n)[:_SAMPLED_ROWS])
        table, weight = Table.of(take(training.X, rows)), training.weight[rows]
        self.names = list(map(as_saved_name, table.names))
        self.background = []
        for column in table.columns:
            order = column.codes().argsort(kind="stable")
            chosen = order[at_quantiles(weight[order], _BACKGROUND_ROWS)]
            cells = column.given[random.permutation(chosen)]
            self.background.append(
                np.frompyfunc(_savable, 1, 1)(cells) if cells.dtype == object else cells
            )
        n_columns = len(self.names)
        self.turns = random.random((_BACKGROUND_ROWS, n_columns)).argsort(axis=1)

    def contributions(self, model: BaseEstimator, X: MatrixLike) -> np.ndarray:
        """Return them in the form of a machine's, with the base in the last column."""
        total = _scores(model, X)
        table = Table.of(X).arranged(self.names)
        n, d = table.shape
        require_result(8 * d * d, "Each order of these columns", "Use SHAP instead.")
        # The step at which each column takes the row's own value, in each order.
        turns = np.vstack([self.turns, d - 1 - self.turns])
        pools = [
            replace(
                column, given=np.concatenate([cells, column.given], dtype=_common(cells, column))
            )
            for cells, column in zip(self.background, table.columns, strict=True)
        ]
        shares = np.zeros((n, d, total.shape[1]))
        for part in slices(n * len(turns), _CELLS_AT_ONCE / (d * d)):
            row, order = np.divmod(np.arange(part.start, part.stop), len(turns))
            ends = (len(self.turns) + row)[:, None], (order % len(self.turns))[:, None]
            columns = [
                pool.take(np.where(turns[order, j, None] < np.arange(d), *ends).ravel())
                for j, pool in enumerate(pools)
            ]
            with warnings.catch_warnings(action="ignore"):  # the rows themselves have given theirs
                path = _scores(model, _in_container_of(X, columns)).reshape(len(row), d, -1)
            steps = np.diff(path, axis=1, append=total[row, None])
            np.add.at(shares, row, np.take_along_axis(steps, turns[order, :, None], axis=1))
        return with_base(shares / len(turns), total)


def _savable(cell: object) -> object:
    """skops cannot save pandas's own types for a time and for a gap."""
    if type(cell).__name__ == "NAType":
        return None
    return getattr(cell, "to_pydatetime", lambda: cell)()


def _common(cells: np.ndarray, column: Column) -> type | None:
    """NumPy would turn numbers into text to join them with text."""
    kinds = {cells.dtype.kind, column.given.dtype.kind}
    return None if len(kinds) == 1 or kinds <= set("biuf") else object

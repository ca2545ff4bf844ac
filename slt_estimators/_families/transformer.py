"""The machines' own reader of tables, as a transformer."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping
from typing import Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from .._guesses.columns import guess_columns
from .._machines.inputs import check_table
from .._notebook import Summarised, summary_of_columns
from .._problems.rows.targets import Targets
from .._runtime.memory import require_result
from .._state import VersionedEstimator
from .._tables.encoder import EncodedTable, check_kinds
from .._tables.table import Table
from .._typing import ArrayLike, MatrixLike


class TableTransformer(Summarised, TransformerMixin, VersionedEstimator):
    """Turn a raw table into finite numbers, as ``kernel="learned"`` reads it, for any model.

    Numbers, categories, dates and text may be mixed, and any cell may be missing. The features are
    of about unit size. See :doc:`/families`.

    Parameters
    ----------
    column_kinds : dict, optional
        As in :class:`~slt_estimators.kernels.LearnedKernel`.

    Attributes
    ----------
    column_kinds_ : dict
        How each column is read: as a number, a category, a date or text, or else ignored.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set if X had column names.

    See Also
    --------
    slt_estimators.kernels.LearnedKernel : Reads a table in the same way, for a kernel machine.
    table_models : Puts this before scikit-learn's models.

    Examples
    --------
    >>> from slt_estimators import TableTransformer
    >>> table = {"size": [1.5, None, 4.0, 1.5], "colour": ["red", "red", "blue", "blue"]}
    >>> TableTransformer().fit(table).get_feature_names_out().tolist()
    ['size', 'size__missing', 'colour=blue', 'colour=red']
    """

    _private_state = ("_encoder",)

    def __init__(self, *, column_kinds: Mapping[Hashable, str] | None = None) -> None:
        self.column_kinds = column_kinds

    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Settle how each column is read.

        y serves only to find IDs, such as a counter of rows that were sorted by y.
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: MatrixLike, y: ArrayLike | None = None) -> np.ndarray:
        """Fit, and return the features. The table is read once."""
        return _features_of(self._fit(X, y))

    def _fit(self, X: MatrixLike, y: ArrayLike | None) -> EncodedTable:
        check_kinds(self.column_kinds)
        with self._all_or_nothing():
            self._forget()
            table = check_table(self, X, reset=True)
            weight = np.ones(table.n_rows)
            targets = np.zeros(table.n_rows, dtype=int) if y is None else _as_targets(y)
            check_consistent_length(weight, targets)
            guesses = guess_columns(table, Targets(targets), weight, self.column_kinds)
            self._encoder = guesses.encoded.encoder
            self.column_kinds_ = dict(zip(self._encoder.names, self._encoder.kinds, strict=True))
            for warning in guesses.warnings:
                warnings.warn(warning, stacklevel=3)
        return guesses.encoded

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return the features, of shape (n_samples, n_features_out)."""
        check_is_fitted(self)
        table = self._encoder.read(check_table(self, X, reset=False, names=self._encoder.names))
        for warning in table.warnings():
            warnings.warn(warning, stacklevel=3)
        return _features_of(table)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return each feature's name, which starts with its column's."""
        check_is_fitted(self)
        seen = getattr(self, "feature_names_in_", None)
        names = [f"x{j}" for j in range(self.n_features_in_)] if seen is None else list(seen)
        if input_features is not None:
            given = np.asarray(input_features).tolist()
            if seen is not None and given != names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != len(names):
                raise ValueError(f"input_features should have length equal to {len(names)}.")
            names = given
        readers = zip(names, self._encoder.readers, strict=True)
        features = [f"{name}{suffix}" for name, reader in readers for suffix in reader.suffixes()]
        return np.array(features, dtype=object)[self._encoder.order]

    def _summary(self) -> dict[str, str]:
        return summary_of_columns(getattr(self, "column_kinds_", {}))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def _features_of(table: EncodedTable) -> np.ndarray:
    require_result(8 * table.features.size, "These features", "Pass fewer rows or columns.")
    return table.features[:]


def _as_targets(y: ArrayLike) -> np.ndarray:
    """Return class numbers, or else numbers in columns. Few distinct values pass for classes."""
    cells = np.asarray(y)
    columns = Table.of(cells.reshape(len(cells), -1)).columns
    first = columns[0]
    are_classes = first.numbers is None or 2 * len(np.unique(first.numbers)) <= len(first)
    if len(columns) == 1 and are_classes:
        return np.unique(first.codes(), return_inverse=True)[1]
    return np.column_stack([each.codes() for each in columns])

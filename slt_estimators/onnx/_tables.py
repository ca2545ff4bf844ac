"""A graph's inputs as a table, and a learned kernel's features of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from skl2onnx.common._topology import Variable
from skl2onnx.common.data_types import StringTensorType

from ..kernels._encoder import FURTHEST, STRAIGHT, TableEncoder
from ..kernels._learned import TableKernel
from ..kernels._tables import numbers
from ._graph import Graph, NotExportable, Tensor

#: ONNX has no missing string, so these stand for one. The last two are what ``astype(str)`` gives.
_MISSING_WORDS = ("", "nan", "None")


class _Input(NamedTuple):
    tensor: Tensor
    has_words: bool
    columns: np.ndarray


class Table:
    """The inputs side by side: one tensor for an array, or one for each column of a DataFrame."""

    def __init__(self, graph: Graph, inputs: Sequence[Variable], n_columns: int) -> None:
        self.graph = graph
        widths = [each.type.shape[1] if len(each.type.shape) == 2 else 0 for each in inputs]
        if widths == [None]:
            widths = [n_columns]
        if not all(widths) or sum(widths) != n_columns:
            raise NotExportable(f"it takes {n_columns} columns, and the inputs have {widths}.")
        columns = np.split(np.arange(n_columns), np.cumsum(widths)[:-1])
        self._inputs = [
            _Input(Tensor(graph, each.full_name), isinstance(each.type, StringTensorType), own)
            for each, own in zip(inputs, columns, strict=True)
        ]
        self.n_columns = n_columns

    def numbers(self, wanted: np.ndarray | None = None) -> Tensor:
        """Return these columns, which are in order, or else all."""
        parts = []
        for tensor, has_words, columns in self._inputs:
            own = columns if wanted is None else np.intersect1d(columns, wanted)
            if len(own) and has_words:
                raise NotExportable(f"column {own[0]} holds numbers, and its input is of strings.")
            if len(own):
                parts.append(
                    (tensor if len(own) == len(columns) else tensor.take(own - columns[0])).cast()
                )
        return self.graph.join(parts)

    def places(self, column: int, known: Sequence[str | None]) -> Tensor:
        """Return where each of a column's words is among those known, or else their number."""
        tensor, has_words, columns = next(each for each in self._inputs if column in each.columns)
        cells = tensor.take(column - columns[0])
        missing = known.index(None) if None in known else len(known)
        if has_words:
            places = dict.fromkeys(_MISSING_WORDS, missing)
            places |= {word: i for i, word in enumerate(known) if word is not None}
            return cells.apply(
                "LabelEncoder",
                op_domain="ai.onnx.ml",
                op_version=2,
                keys_strings=list(places),
                values_int64s=list(places.values()),
                default_int64=len(known),
            )
        # Categories that are numbers, matched to float32's digits.
        values = numbers(np.array(known, dtype=object))
        cells = cells.cast().with_axis(1)
        room = np.nan_to_num(abs(values) * (values % 1 != 0)) * np.finfo(np.float32).eps
        is_equal = (cells - values).apply("Abs").apply("LessOrEqual", room).cast()
        is_missing = cells.apply("IsNaN", op_version=13).cast() * (
            np.arange(len(known) + 1) == missing
        )
        matches = self.graph.join([is_equal, is_equal.take([0]) * 0 + 0.5]) + is_missing
        return matches.argmax()


def features_of(kernel: TableKernel, table: Table) -> Tensor:
    """`TableKernel._read`."""
    encoder = kernel.encoder
    parts = []
    if len(encoder.varying):
        values, is_present = _present(table.numbers(encoder.numeric[encoder.varying]))
        in_units = (values - encoder.origin) / encoder.unit
        parts.append(_bend((in_units - encoder.scaler.mean_) / encoder.scaler.scale_) * is_present)
    if len(encoder.ranked):
        values, is_present = _present(table.numbers(encoder.numeric[encoder.ranked]))
        parts.append(_bend(_ranks(encoder, values)) * is_present)
    if len(encoder.flagged):
        parts.append(table.numbers(encoder.numeric[encoder.flagged]).apply("IsNaN").cast())
    for column, (known, indicators) in zip(
        encoder.verbal.tolist(), encoder.vocabularies(), strict=True
    ):
        parts.append(table.graph.apply("Gather", indicators, table.places(column, known), axis=0))
    return table.graph.join(parts)


def _present(values: Tensor) -> tuple[Tensor, Tensor]:
    is_missing = values.apply("IsNaN")
    return values.replace(is_missing, 0), is_missing.apply("Not").cast()


def _bend(z: Tensor) -> Tensor:
    straight = z.clip(-STRAIGHT, STRAIGHT)
    room = FURTHEST - STRAIGHT
    return straight + ((z - straight) / room).apply("Tanh") * room


def _ranks(encoder: TableEncoder, values: Tensor) -> Tensor:
    """Linear interpolation, as a sum of ramps. Columns of fewer knots are padded with flat ones."""
    shape = (len(encoder.knots), max(map(len, encoder.knots)) - 1)
    starts = np.zeros(shape)
    widths = np.ones(shape)
    rises = np.zeros(shape)
    for j, (knots, levels) in enumerate(zip(encoder.knots, encoder.levels, strict=True)):
        own = slice(len(knots) - 1)
        starts[j, own] = knots[:-1]
        widths[j, own] = np.diff(knots)
        rises[j, own] = np.diff(levels)
    ramps = ((values.with_axis(2) - starts) / widths).clip(0, 1)
    return (ramps * rises).sum(2) + [levels[0] for levels in encoder.levels]

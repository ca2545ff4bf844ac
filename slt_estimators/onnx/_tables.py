"""A graph's inputs as a table, and a learned kernel's features of it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from onnx import TensorProto
from skl2onnx.common._topology import Variable
from skl2onnx.common.data_types import StringTensorType

from .._tables.categories import CategoryReader
from .._tables.dates import DAY, FIRST_MONDAY, FIRST_REAL, LAST_REAL, WEEK, DateReader
from .._tables.encoder import TableEncoder
from .._tables.numbers import NumberReader
from .._tables.quantities import QuantityReader
from .._tables.reader import Role
from .._tables.spelling import MISSING_MARKS, as_number
from .._tables.table import Table
from .._typing import Rows
from ._graph import Graph, NotExportable, Tensor, integers


class _Input(NamedTuple):
    tensor: Tensor
    has_words: bool
    columns: np.ndarray


class Inputs:
    """The inputs side by side: one tensor for an array, or one for each column of a DataFrame."""

    def __init__(self, graph: Graph, inputs: Sequence[Variable], n_columns: int) -> None:
        self.graph = graph
        # At its end, skl2onnx would give an output its usual name, even that of a column.
        names = {each.raw_name for each in graph.scope.input_variables}
        for each in graph.scope.variables.values():
            if each.raw_name in names and not each.is_root:
                each._raw_name = each.onnx_name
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

    def quantity(self, position: int, reader: QuantityReader) -> Tensor:
        """Return a column of numbers, or of dates as seconds since 1970."""
        return self.numbers(np.array([position]))

    def places(self, position: int, name: Hashable, reader: CategoryReader) -> Tensor:
        """Return where each cell of one column is in its vocabulary."""
        tensor, has_words, columns = next(each for each in self._inputs if position in each.columns)
        cells = tensor.take(position - columns[0])
        if has_words and {"", None} <= set(reader.words):
            raise NotExportable(
                f'column {name!r} holds both "" and None, which a graph cannot tell apart. Fit '
                "with one of them."
            )
        return (_places_of_strings if has_words else _places_of_numbers)(reader, cells)


class StoredRows:
    """A model's own rows. A graph holds their cells, which are far smaller than their features."""

    def __init__(self, graph: Graph, rows: Rows) -> None:
        self.graph = graph
        self._columns = Table.of(rows).columns

    def quantity(self, position: int, reader: QuantityReader) -> Tensor:
        return self.graph.constant(reader.read(self._columns[position]).astype(float)[:, None])

    def places(self, position: int, name: Hashable, reader: CategoryReader) -> Tensor:
        smallest = np.min_scalar_type(len(reader.words))
        places = self._columns[position].map(reader.place, smallest.type)
        return self.graph.constant(places).cast(TensorProto.INT64)


def features_of(encoder: TableEncoder, inputs: Inputs | StoredRows) -> Tensor:
    """`TableEncoder.transform`."""
    parts = []
    for position, (name, reader) in enumerate(zip(encoder.names, encoder.readers, strict=True)):
        if not reader.roles:
            continue
        if isinstance(reader, NumberReader):
            parts += _of_numbers(reader, inputs.quantity(position, reader))
        elif isinstance(reader, DateReader):
            parts += _of_dates(reader, inputs.quantity(position, reader))
        elif isinstance(reader, CategoryReader):
            parts.append(_of_category(reader, inputs.places(position, name, reader)))
        else:
            raise NotExportable(
                f"column {name!r} is of the kind {reader.kind!r}, which a graph cannot read. Turn "
                "it into numbers before the fit, or ignore it with LearnedKernel(column_kinds=...)."
            )
    if not parts:
        raise NotExportable("it ignores every column, and so predicts a constant.")
    return inputs.graph.join(parts).take(encoder.order)


def _of_numbers(reader: QuantityReader, cells: Tensor) -> list[Tensor]:
    """`QuantityReader.features`."""
    is_missing = cells.apply("IsNaN")
    values = cells.replace(is_missing, 0)

    def clipped(z: Tensor) -> Tensor:
        linear = z.clip(-reader.linear_up_to, reader.linear_up_to)
        soft_range = reader.saturation - reader.linear_up_to
        return (linear + ((z - linear) / soft_range).apply("Tanh") * soft_range).replace(
            is_missing, 0
        )

    found = []
    if Role.VALUE in reader.roles:
        in_units = (values - reader.origin) / reader.unit
        found.append(clipped((in_units - reader.mean) / reader.deviation))
    if Role.RANK in reader.roles:  # linear interpolation, as a sum of ramps
        ramps = ((values - reader.knots[:-1]) / np.diff(reader.knots)).clip(0, 1)
        found.append(clipped(ramps @ np.diff(reader.levels)[:, None] + reader.levels[0]))
    if Role.MISSING in reader.roles:
        found.append(is_missing.cast())
    return found


def _of_dates(reader: DateReader, seconds: Tensor) -> list[Tensor]:
    """`DateReader.features`, after the dates that stand for "always" and "never" are drawn in."""
    if reader.limits:
        seconds = seconds.replace(seconds.apply("Less", FIRST_REAL), reader.limits[0])
        seconds = seconds.replace(seconds.apply("GreaterOrEqual", LAST_REAL), reader.limits[1])
    is_missing = seconds.apply("IsNaN")
    known = seconds.replace(is_missing, 0)
    cycles = []
    for period in reader.periods:
        angle = _remainder(known, period) * (2 * np.pi / period)
        cycles += [(angle + np.pi / 2).apply("Sin"), angle.apply("Sin")]  # Cos takes no float64
    if reader.has_weekdays:
        since_monday = _remainder(known - FIRST_MONDAY, WEEK)
        cycles.append(((since_monday - _remainder(since_monday, DAY)) / DAY - 3) / 2)
    return [*_of_numbers(reader, seconds), *(each.replace(is_missing, 0) for each in cycles)]


def _remainder(values: Tensor, period: float) -> Tensor:
    """As ``%`` gives it, which is not negative."""
    signed = values.apply("Mod", float(period), fmod=1)
    return signed + (signed * -1).exceeds(0) * period


def _of_category(reader: CategoryReader, places: Tensor) -> Tensor:
    """`CategoryReader.features`."""
    graph = places.graph
    places = places.with_axis(1)
    indicator = graph.apply("Gather", integers(reader.indicator), places)
    n_indicators = reader.roles.count(Role.INDICATOR)
    found = [indicator.apply("Equal", integers(range(n_indicators))).cast()] if n_indicators else []
    if Role.CODE in reader.roles:
        found.append(graph.apply("Gather", reader.commonness, places))
        found.append(places.cast() * reader.code_step)
    if reader.levels is not None:
        found.append(graph.apply("Gather", reader.levels, places))
    return graph.join(found)


def _places_of_strings(reader: CategoryReader, cells: Tensor) -> Tensor:
    """A graph cannot fold any spelling, so it lists the usual ones. ONNX has no missing string."""
    words = [*filter(None, reader.words), *sorted(MISSING_MARKS), "NaN"]
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    spellings = list(dict.fromkeys(case(word) for word in words for case in cases))
    return cells.apply(
        "LabelEncoder",
        op_domain="ai.onnx.ml",
        op_version=2,
        keys_strings=spellings,
        values_int64s=list(map(reader.place, spellings)),
        default_int64=len(reader.words),
    )


def _places_of_numbers(reader: CategoryReader, cells: Tensor) -> Tensor:
    """Categories that are numbers or booleans, matched to float32's digits."""
    values = np.array([as_number(word) for word in reader.words])
    cells = cells.cast().with_axis(1)
    tolerance = np.nan_to_num(abs(values) * (values % 1 != 0)) * np.finfo(np.float32).eps
    is_equal = (cells - values).apply("Abs").apply("LessOrEqual", tolerance).cast()
    is_missing = cells.apply("IsNaN").cast() * (np.arange(len(values) + 1) == reader.place(None))
    matches = cells.graph.join([is_equal, is_equal.take([0]) * 0 + 0.5]) + is_missing
    return matches.argmax()

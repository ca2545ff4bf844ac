"""Write ONNX operators as one writes arithmetic. Every number in a graph is a float64."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto, numpy_helper
from skl2onnx.common._container import ModelComponentContainer
from skl2onnx.common._topology import Scope

#: From this opset on, reductions take their axes as an input.
LEAST_OPSET = 13


class NotExportable(ValueError):
    def __init__(self, what: str) -> None:
        super().__init__(f"This model cannot be exported to ONNX: {what}")


@dataclass(frozen=True)
class Graph:
    scope: Scope
    container: ModelComponentContainer

    def __post_init__(self) -> None:
        if self.container.target_opset < LEAST_OPSET:
            raise NotExportable(f"it needs a target_opset of at least {LEAST_OPSET}.")

    def constant(self, values: ArrayLike) -> Tensor:
        array = np.asarray(values)
        name = self.scope.get_unique_variable_name("constant")
        kind: int = TensorProto.STRING
        content: list[bytes] | TensorProto
        if array.dtype.kind in "UO":
            content = [str(each).encode() for each in array.ravel()]
        else:
            content = numpy_helper.from_array(array)
            kind = content.data_type
        self.container.add_initializer(name, kind, list(array.shape), content)
        return Tensor(self, name)

    def apply(
        self, operator: str, *inputs: Tensor | ArrayLike, output: str = "", **attributes: object
    ) -> Tensor:
        """Add one operator. Arrays and numbers among its inputs become constants."""
        names = [
            (each if isinstance(each, Tensor) else self.constant(each)).name for each in inputs
        ]
        output = output or self.scope.get_unique_variable_name(operator.lower())
        name = self.scope.get_unique_operator_name(operator)
        attributes.setdefault("op_version", LEAST_OPSET)
        self.container.add_node(operator, names, [output], name=name, **attributes)
        return Tensor(self, output)

    def join(self, parts: list[Tensor], axis: int = 1) -> Tensor:
        return parts[0] if len(parts) == 1 else self.apply("Concat", *parts, axis=axis)


def _as_float(operand: Tensor | ArrayLike) -> Tensor | np.ndarray:
    return operand if isinstance(operand, Tensor) else np.asarray(operand, dtype=float)


def integers(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, dtype=np.int64)


@dataclass(frozen=True)
class Tensor:
    graph: Graph
    name: str

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object) -> Tensor:
        """Lets code that is written for arrays, such as a link function, write a graph."""
        if ufunc in (np.exp, np.log, np.sqrt, np.tanh) and method == "__call__":
            return self.apply(ufunc.__name__.title())
        return NotImplemented

    def apply(self, operator: str, *others: Tensor | ArrayLike, **attributes: object) -> Tensor:
        return self.graph.apply(operator, self, *others, **attributes)  # type: ignore[arg-type]

    def __add__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.apply("Add", _as_float(other))

    def __sub__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.apply("Sub", _as_float(other))

    def __mul__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.apply("Mul", _as_float(other))

    def __truediv__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.apply("Div", _as_float(other))

    def __matmul__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.apply("MatMul", _as_float(other))

    def at_least(self, low: ArrayLike) -> Tensor:
        return self.apply("Max", _as_float(low))

    def clip(self, low: ArrayLike, high: ArrayLike) -> Tensor:
        return self.at_least(low).apply("Min", _as_float(high))

    def exceeds(self, other: Tensor | ArrayLike) -> Tensor:
        """Return 1 where it does, and 0 elsewhere."""
        return self.apply("Greater", _as_float(other)).cast()

    def cast(self, to: int = TensorProto.DOUBLE) -> Tensor:
        return self.apply("Cast", to=to)

    def sum(self, axis: int, keepdims: bool = False) -> Tensor:
        return self.apply("ReduceSum", integers([axis]), keepdims=int(keepdims))

    def take(self, indices: ArrayLike, axis: int = 1) -> Tensor:
        return self.apply("Gather", integers(indices), axis=axis)

    def transposed(self) -> Tensor:
        return self.apply("Transpose", perm=[1, 0])

    def with_axis(self, axis: int) -> Tensor:
        return self.apply("Unsqueeze", integers([axis]))

    def argmax(self, keepdims: bool = False) -> Tensor:
        return self.apply("ArgMax", axis=1, keepdims=int(keepdims))

    def largest(self, count: int, axis: int = 1) -> Tensor:
        """Return the largest values along an axis, in descending order."""
        scope = self.graph.scope
        outputs = [scope.get_unique_variable_name(name) for name in ("largest", "places")]
        self.graph.container.add_node(
            "TopK",
            [self.name, self.graph.constant(integers([count])).name],
            outputs,
            name=scope.get_unique_operator_name("TopK"),
            axis=axis,
            op_version=LEAST_OPSET,
        )
        return Tensor(self.graph, outputs[0])

    def replace(self, where: Tensor, value: float) -> Tensor:
        return self.graph.apply("Where", where, float(value), self)

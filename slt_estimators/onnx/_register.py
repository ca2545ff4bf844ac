"""What skl2onnx asks of a model: its outputs, their shapes, and its operators."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from onnx import TensorProto
from skl2onnx import update_registered_converter
from skl2onnx._parse import parse_sklearn
from skl2onnx.common._container import ModelComponentContainer
from skl2onnx.common._topology import Operator, Scope, Variable
from skl2onnx.common.data_types import (
    BooleanTensorType,
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
)
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

import slt_estimators

from .._machines.base import KernelMachine
from .._machines.classifier import KernelClassifier
from .._search.search import SRMSearchCV
from ._decisions import Decision, by_rule
from ._functions import outputs_of
from ._graph import LEAST_OPSET, Graph, NotExportable, Tensor, integers
from ._tables import Inputs

Parsers = Mapping[type, Callable[..., list[Variable]]] | None

#: Scores are always a tensor. A pipeline hands this option to any classifier that it ends in.
_OPTIONS = {"zipmap": [True, False]}


def _public_machines() -> list[type]:
    public = (getattr(slt_estimators, name) for name in slt_estimators.__all__)
    return [each for each in public if isinstance(each, type) and issubclass(each, KernelMachine)]


def register() -> None:
    for machine in _public_machines():
        alias = f"Slt{machine.__name__}"
        update_registered_converter(
            machine, alias, _keep_shapes, _convert, parser=_parse, options=_OPTIONS
        )
    update_registered_converter(
        SRMSearchCV,
        "SltSRMSearchCV",
        _keep_shapes,
        _convert,
        parser=_parse_search,
        options=_OPTIONS,
    )


def _parse_search(
    scope: Scope, search: SRMSearchCV, inputs: list[Variable], custom_parsers: Parsers = None
) -> list[Variable]:
    """A search is exported as its winner."""
    if not search.refit:
        raise NotExportable("a search with refit=False holds no model.")
    check_is_fitted(search, "best_estimator_")
    if is_classifier(search) and (options := scope.get_options(search)):
        scope.add_options(id(search.best_estimator_), options)
    return parse_sklearn(scope, search.best_estimator_, inputs, custom_parsers=custom_parsers)


def _labels(classes: np.ndarray) -> np.ndarray:
    """Return the classes in a type that ONNX has. Classes that are floats are whole numbers."""
    if classes.dtype.kind in "iuf":
        return integers(classes)
    return classes if classes.dtype == bool else classes.astype(str)


def _parse(
    scope: Scope, machine: KernelMachine, inputs: list[Variable], custom_parsers: Parsers = None
) -> list[Variable]:
    """Declare the outputs. Numbers are float64 if any input is, and otherwise float32."""
    check_is_fitted(machine)
    operator = scope.declare_local_operator(f"Slt{type(machine).__name__}", machine)
    operator.inputs = inputs

    def declare(name: str, kind: object) -> None:
        operator.outputs.append(scope.declare_local_variable(name, kind))

    is_double = any(isinstance(each.type, DoubleTensorType) for each in inputs)
    real = DoubleTensorType if is_double else FloatTensorType
    if is_regressor(machine):
        declare("variable", real([None, np.size(machine.intercept_)]))
    elif is_classifier(machine):
        kinds = {"i": Int64TensorType, "b": BooleanTensorType, "U": StringTensorType}
        declare("label", kinds[_labels(machine.classes_).dtype.kind]([None]))
        declare(
            "probabilities" if hasattr(machine, "predict_proba") else "scores", real([None, None])
        )
    else:
        declare("label", Int64TensorType([None]))
        declare("scores", real([None, 1]))
    return operator.outputs


def _keep_shapes(operator: Operator) -> None:
    """`_parse` has set them."""


def _decide(machine: KernelMachine, f: Tensor) -> tuple[np.ndarray, Decision]:
    """Return the labels, and the decision among them."""
    if not isinstance(machine, KernelClassifier):
        is_outside = (f * -1).exceeds(0).take(0).cast(TensorProto.INT64)
        return integers([1, -1]), Decision(is_outside, f)
    rule = machine._rule()
    decision = by_rule(rule, f)
    if getattr(machine, "decision_function_shape", None) == "ovo" and not rule.is_calibrated:
        decision = decision._replace(scores=f)
    return _labels(machine.classes_), decision


def _convert(scope: Scope, operator: Operator, container: ModelComponentContainer) -> None:
    if container.target_opset < LEAST_OPSET:
        raise NotExportable(f"it needs a target_opset of at least {LEAST_OPSET}.")
    machine = operator.raw_operator
    if not hasattr(machine, "n_features_in_"):
        raise NotExportable("it was fitted on objects, with a kernel written in Python.")
    graph = Graph(scope, container)
    numbers = outputs_of(
        machine._expansion(), Inputs(graph, operator.inputs, machine.n_features_in_)
    )
    if is_regressor(machine):
        numbers = machine._mean(numbers)
    else:
        labels, (winners, numbers) = _decide(machine, numbers)
        graph.apply("Gather", labels, winners, axis=0, output=operator.outputs[0].full_name)
    last = operator.outputs[-1]
    kind = TensorProto.DOUBLE if isinstance(last.type, DoubleTensorType) else TensorProto.FLOAT
    graph.apply("Cast", numbers, to=kind, output=last.full_name)

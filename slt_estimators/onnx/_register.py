"""What skl2onnx asks of a model: its outputs, their shapes, and its operators."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from onnx import TensorProto
from skl2onnx import update_registered_converter
from skl2onnx._parse import _apply_zipmap, parse_sklearn
from skl2onnx.common._container import ModelComponentContainer
from skl2onnx.common._topology import Operator, Scope, Variable
from skl2onnx.common.data_types import (
    BooleanTensorType,
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
)
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

import slt_estimators

from .._machines.base import KernelMachine
from .._machines.classifier import KernelClassifier
from .._pipelines.wrappers import take_apart
from .._search.search import SRMSearchCV
from .._tables.encoder import TableEncoder
from ._decisions import by_rule
from ._functions import outputs_of
from ._graph import Graph, NotExportable, Tensor, integers
from ._tables import Inputs

Parsers = Mapping[type, Callable[..., list[Variable]]] | None

Options = Mapping[str, bool | str]

#: skl2onnx's options for a classifier. Each is off by default.
_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "raw_scores": [True, False],
    "nocl": [True, False],
    "output_class_labels": [True, False],
}
LABEL_TYPES = {"i": Int64TensorType, "b": BooleanTensorType, "U": StringTensorType}


def _public_machines() -> list[type]:
    modules = slt_estimators, slt_estimators.svm, slt_estimators.kernel_ridge
    public = (getattr(module, name) for module in modules for name in module.__all__)
    return [each for each in public if isinstance(each, type) and issubclass(each, KernelMachine)]


def register() -> None:
    for machine in _public_machines():
        alias = f"Slt{machine.__name__}"
        update_registered_converter(
            machine, alias, _set_shapes, _convert, parser=_parse, options=_OPTIONS
        )
    update_registered_converter(
        SRMSearchCV,
        "SltSRMSearchCV",
        _set_shapes,
        _convert_search,
        parser=_parse_search,
        options=_OPTIONS,
    )


def _options_of(scope: Scope, model: BaseEstimator) -> Options:
    return scope.get_options(model, dict.fromkeys(_OPTIONS, False))


def _winner_of(scope: Scope, search: SRMSearchCV) -> BaseEstimator:
    """A search is exported as its winner, which takes over its options."""
    if not search.refit:
        raise NotExportable("a search with refit=False holds no model.")
    check_is_fitted(search, "best_estimator_")
    if is_classifier(search) and (options := scope.get_options(search)):
        scope.add_options(id(search.best_estimator_), options)
    return search.best_estimator_


def _parse_search(
    scope: Scope, search: SRMSearchCV, inputs: list[Variable], custom_parsers: Parsers = None
) -> list[Variable]:
    return parse_sklearn(scope, _winner_of(scope, search), inputs, custom_parsers=custom_parsers)


def onnx_labels(classes: np.ndarray) -> np.ndarray:
    """Return the classes in a type that ONNX has. Classes that are floats are whole numbers."""
    if classes.dtype.kind in "iuf":
        return integers(classes)
    return classes if classes.dtype == bool else classes.astype(str)


def in_fitted_order(machine: BaseEstimator, inputs: list[Variable]) -> list[Variable]:
    """A DataFrame gives an input for each column, under its name."""
    names = list(getattr(machine, "feature_names_in_", []))
    by_name = {each.raw_name: each for each in inputs}
    if by_name.keys() == set(names):
        return [by_name[name] for name in names]
    if len(inputs) == len(names) and by_name.keys() & set(names):
        raise NotExportable(f"it was fitted on the columns {names}, and not on {list(by_name)}.")
    return inputs


def adapt_inputs(scope: Scope, encoder: TableEncoder | None, inputs: list[Variable]) -> None:
    """Undo what skl2onnx made of the columns' names, and guessed of their types from a sample.

    This comes before any output is declared, so that the outputs avoid the columns' names.
    """
    for each in scope.input_variables:
        each.set_onnx_name(each.raw_name)
        scope.onnx_variable_names.add(each.raw_name)
    if encoder is None:
        return
    readers = encoder.readers
    is_by_column = len(inputs) == len(readers)
    for position, each in enumerate(inputs):
        own = readers[position : position + 1] if is_by_column else readers
        kinds = {reader.kind for reader in own if reader.roles}
        if isinstance(each.type, StringTensorType):
            needs_float64 = bool(kinds) and kinds <= {"number", "date"}
        elif isinstance(each.type, FloatTensorType):
            needs_float64 = "date" in kinds  # float32 would round it by minutes
        else:
            needs_float64 = True  # integers and booleans have no NaN
        if each.is_root and needs_float64:
            each.set_type(DoubleTensorType(each.type.shape))


def _output_types(machine: KernelMachine, real: type, options: Options) -> dict[str, object]:
    if is_regressor(machine):
        return {"variable": real([None, np.size(machine.intercept_)])}
    if not is_classifier(machine):
        return {"label": Int64TensorType([None]), "scores": real([None, 1])}
    label = (
        Int64TensorType
        if options["nocl"]
        else LABEL_TYPES[onnx_labels(machine.classes_).dtype.kind]
    )
    has_probabilities = hasattr(machine, "predict_proba") and not options["raw_scores"]
    name = "probabilities" if has_probabilities else "scores"
    return {"label": label([None]), name: real([None, None])}


def real_type(inputs: Sequence[Variable]) -> type:
    """Numbers are float64 if any input is, and otherwise float32."""
    is_double = any(isinstance(each.type, DoubleTensorType) for each in inputs)
    return DoubleTensorType if is_double else FloatTensorType


def _parse(
    scope: Scope, machine: KernelMachine, inputs: list[Variable], custom_parsers: Parsers = None
) -> list[Variable]:
    """Declare the outputs."""
    check_is_fitted(machine)
    options = _options_of(scope, machine)
    operator = scope.declare_local_operator(f"Slt{type(machine).__name__}", machine)
    operator.inputs = in_fitted_order(machine, inputs)
    # A pipeline turns zipmap on unasked, and its scores have always been a tensor.
    is_unasked = options["zipmap"] is True and not all(each.is_root for each in inputs)
    has_columns = hasattr(machine, "predict_proba") or options["raw_scores"]
    is_zipped = is_classifier(machine) and options["zipmap"] and has_columns and not is_unasked
    # ZipMap takes only float32.
    real = FloatTensorType if is_zipped and options["zipmap"] is True else real_type(inputs)
    types = _output_types(machine, real, options)
    if is_zipped and machine.classes_.dtype == bool:  # its keys are 0 and 1, and so are its labels
        types["label"] = Int64TensorType([None])
    adapt_inputs(scope, getattr(machine.kernel_, "encoder", None), operator.inputs)
    for name, kind in types.items():
        operator.outputs.append(scope.declare_local_variable(name, kind))
    outputs = list(operator.outputs)
    if not is_classifier(machine):
        return outputs
    if is_zipped:
        return _as_dictionaries(scope, machine, outputs, options)
    if options["output_class_labels"]:
        labels = onnx_labels(machine.classes_)
        kind = LABEL_TYPES[labels.dtype.kind]([len(labels)])
        outputs.append(scope.declare_local_variable("class_labels", kind))
        operator.outputs.append(outputs[-1])
    return outputs


def _as_dictionaries(
    scope: Scope, machine: KernelMachine, outputs: list[Variable], options: Options
) -> list[Variable]:
    """``zipmap`` is skl2onnx's own step, which needs a column for each class."""
    if options["output_class_labels"] or options["nocl"]:
        raise NotExportable("zipmap goes with neither output_class_labels nor nocl.")
    return list(_apply_zipmap(options["zipmap"], scope, machine, outputs[1].type, outputs))


def _set_shapes(operator: Operator) -> None:
    """`_parse` has set them, unless a wrapper declared the operator."""
    model = operator.raw_operator
    is_bagged = operator.outputs[-1].raw_name.startswith("proba_")
    if is_bagged and not hasattr(model, "predict_proba"):
        raise NotExportable("skl2onnx miscounts the votes of bagged models. Set probability=True.")
    machine = take_apart(getattr(model, "best_estimator_", model)).model
    for place, output in enumerate(operator.outputs):
        if output.type is None:
            output.type = real_type(operator.inputs)()
        if output.type.shape:
            continue
        if is_regressor(model):
            output.type.shape = [None, np.size(getattr(machine, "intercept_", 0))]
        else:
            output.type.shape = [None, None] if place else [None]


def _decide(machine: KernelMachine, f: Tensor, options: Options) -> tuple[Tensor, Tensor]:
    """Return the labels, and the probabilities or the scores."""
    if not isinstance(machine, KernelClassifier):
        is_outside = (f * -1).exceeds(0).take(0).cast(TensorProto.INT64)
        return f.graph.apply("Gather", integers([1, -1]), is_outside), f
    winners, scores, probabilities = by_rule(machine._deciding_rule(), f)
    if probabilities is None and machine._rule().is_calibrated:
        probabilities = by_rule(machine._rule(), f).probabilities
    if not options["nocl"]:
        winners = f.graph.apply("Gather", onnx_labels(machine.classes_), winners)
    if getattr(machine, "decision_function_shape", None) == "ovo":
        scores = f
    if options["raw_scores"]:  # as skl2onnx's own classifiers, with a column for each class
        return winners, scores * [-1.0, 1.0] if len(machine.classes_) == 2 else scores
    return winners, probabilities or scores


def machine_outputs(graph: Graph, machine: KernelMachine, inputs: Sequence[Variable]) -> Tensor:
    if not hasattr(machine, "n_features_in_"):
        raise NotExportable("it was fitted on objects, with a kernel written in Python.")
    return outputs_of(machine._expansion(), Inputs(graph, inputs, machine.n_features_in_))


def _convert(scope: Scope, operator: Operator, container: ModelComponentContainer) -> None:
    machine = operator.raw_operator
    graph = Graph(scope, container)
    numbers = machine_outputs(graph, machine, operator.inputs)
    if is_regressor(machine):
        numbers = machine._mean(numbers)
    else:
        labels, numbers = _decide(machine, numbers, _options_of(scope, machine))
        if isinstance(operator.outputs[0].type, Int64TensorType):
            labels = labels.cast(TensorProto.INT64)
        labels.apply("Identity", output=operator.outputs[0].full_name)
    write_numbers(numbers, operator.outputs[0 if is_regressor(machine) else 1])
    if len(operator.outputs) > 2:
        graph.apply("Identity", onnx_labels(machine.classes_), output=operator.outputs[2].full_name)


def write_numbers(numbers: Tensor, output: Variable) -> None:
    kind = TensorProto.DOUBLE if isinstance(output.type, DoubleTensorType) else TensorProto.FLOAT
    numbers.apply("Cast", to=kind, output=output.full_name)


def _convert_search(scope: Scope, operator: Operator, container: ModelComponentContainer) -> None:
    """A wrapper such as a vote declares its members' operators itself, and skips their parsers."""
    winner = _winner_of(scope, operator.raw_operator)
    if is_classifier(winner):
        scope.add_options(id(winner), {"zipmap": False})
    *labels, numbers = parse_sklearn(scope, winner, list(operator.inputs))
    graph = Graph(scope, container)
    for found, output in zip(labels, operator.outputs, strict=False):
        Tensor(graph, found.full_name).apply("Identity", output=output.full_name)
    write_numbers(Tensor(graph, numbers.full_name), operator.outputs[-1])

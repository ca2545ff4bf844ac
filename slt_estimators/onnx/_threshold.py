"""A certified threshold around one of our machines, in ONNX."""

from __future__ import annotations

from onnx import TensorProto
from skl2onnx import update_registered_converter
from skl2onnx._parse import _parse_sklearn
from skl2onnx.common._container import ModelComponentContainer
from skl2onnx.common._topology import Operator, Scope, Variable
from skl2onnx.common.data_types import BooleanTensorType
from sklearn.utils.validation import check_is_fitted

from .._conformal.class_scores import scoring_model
from .._machines.classifier import KernelClassifier
from .._pipelines.wrappers import Layers, take_apart
from .._thresholds.classifier import CertifiedThresholdClassifier
from ._decisions import by_rule
from ._graph import Graph, NotExportable
from ._register import (
    LABEL_TYPES,
    Parsers,
    adapt_inputs,
    in_fitted_order,
    machine_outputs,
    onnx_labels,
    real_type,
    write_numbers,
)


def register_threshold() -> None:
    update_registered_converter(
        CertifiedThresholdClassifier,
        "SltCertifiedThresholdClassifier",
        lambda operator: None,  # `_parse` has set the shapes
        _convert,
        parser=_parse,
        options={"zipmap": [True, False]},  # a pipeline sets it unasked
    )


def _layers(model: CertifiedThresholdClassifier) -> Layers:
    check_is_fitted(model)
    layers = take_apart(scoring_model(model.estimator_))
    if layers.machine is None or not isinstance(layers.model, KernelClassifier):
        raise NotExportable(
            f"its threshold is on the scores of {type(layers.model).__name__}, which a graph need "
            "not reproduce to the digit. Only one around a kernel machine can be."
        )
    return layers


def _parse(
    scope: Scope,
    model: CertifiedThresholdClassifier,
    inputs: list[Variable],
    custom_parsers: Parsers = None,
) -> list[Variable]:
    layers = _layers(model)
    for step in layers.steps:
        inputs = list(_parse_sklearn(scope, step, inputs, custom_parsers=custom_parsers))
    operator = scope.declare_local_operator("SltCertifiedThresholdClassifier", model)
    operator.inputs = in_fitted_order(layers.model, inputs)
    outputs = {"label": LABEL_TYPES[onnx_labels(model.classes_).dtype.kind]([None])}
    if model._metric == "accuracy":
        outputs["accepted"] = BooleanTensorType([None])
    else:
        outputs["scores"] = real_type(inputs)([None, 1])
    adapt_inputs(scope, getattr(layers.model.kernel_, "encoder", None), operator.inputs)
    for name, kind in outputs.items():
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return list(operator.outputs)


def _convert(scope: Scope, operator: Operator, container: ModelComponentContainer) -> None:
    """Write ``predict``, and ``decision_function`` or ``accepts``."""
    model = operator.raw_operator
    machine = _layers(model).model
    graph = Graph(scope, container)
    label, second = operator.outputs
    f = machine_outputs(graph, machine, operator.inputs)
    winners, scores, _ = by_rule(machine._deciding_rule(), f)
    if len(machine.classes_) == 2:
        scores = scores * [-1.0, 1.0]
    labels = onnx_labels(machine.classes_)
    if model._metric == "accuracy":
        leading = scores.largest(2)
        lead = leading.take(0) - leading.take(1)
        lead.apply("Greater", float(model.threshold_), output=second.full_name)
    else:
        positive = model._positive
        lead = scores.take([positive]) - model.threshold_
        winners = lead.exceeds(0).take(0).cast(TensorProto.INT64)
        labels = labels[[1 - positive, positive]]
        write_numbers(lead if positive else lead * -1, second)
    graph.apply("Gather", labels, winners, output=label.full_name)

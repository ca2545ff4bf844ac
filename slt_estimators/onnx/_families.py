"""A `TableTransformer` and a blend, in ONNX. skl2onnx converts other libraries' models."""

from __future__ import annotations

from functools import reduce
from operator import add, mul

from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx._parse import _parse_sklearn
from skl2onnx.common._container import ModelComponentContainer
from skl2onnx.common._topology import Operator, Scope, Variable
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from .._families.blend import Blend
from .._families.transformer import TableTransformer
from .._pipelines.wrappers import take_apart
from ._graph import Graph, NotExportable, Tensor
from ._register import (
    LABEL_TYPES,
    Parsers,
    adapt_inputs,
    in_fitted_order,
    onnx_labels,
    real_type,
    write_numbers,
)
from ._tables import Inputs, features_of


def register_families() -> None:
    def no_shapes(operator: Operator) -> None:
        """The parsers have set them."""

    update_registered_converter(
        TableTransformer, "SltTableTransformer", no_shapes, _convert_table, parser=_parse_table
    )
    # Its probabilities are always a tensor, as are those of our machines in a pipeline.
    options = {"zipmap": [True, False]}
    update_registered_converter(
        Blend, "SltBlend", no_shapes, _convert_blend, parser=_parse_blend, options=options
    )


def _parse_table(
    scope: Scope, model: TableTransformer, inputs: list[Variable], custom_parsers: Parsers = None
) -> list[Variable]:
    """The features are float32, since skl2onnx's graphs of trees take nothing else."""
    check_is_fitted(model)
    operator = scope.declare_local_operator("SltTableTransformer", model)
    operator.inputs = in_fitted_order(model, inputs)
    adapt_inputs(scope, model._encoder, operator.inputs)
    kind = FloatTensorType([None, model._encoder.n_features])
    operator.outputs.append(scope.declare_local_variable("features", kind))
    return list(operator.outputs)


def _convert_table(scope: Scope, operator: Operator, container: ModelComponentContainer) -> None:
    model = operator.raw_operator
    inputs = Inputs(Graph(scope, container), operator.inputs, model.n_features_in_)
    write_numbers(features_of(model._encoder, inputs), operator.outputs[0])


def _parse_member(
    scope: Scope, member: BaseEstimator, inputs: list[Variable], custom_parsers: Parsers
) -> Variable:
    """Return its probabilities or predictions. A trial on its own lets an error name it."""
    last = take_apart(member).model
    options = {id(last): {"zipmap": False}} if is_classifier(last) else {}
    try:
        types = [(each.raw_name, each.type) for each in inputs]
        convert_sklearn(member, initial_types=types, options=options, custom_parsers=custom_parsers)
    except Exception as error:  # other libraries' converters fail in many ways
        raise NotExportable(
            f"the blend's member {type(last).__name__} cannot be. Search again without that "
            f"family. {error}"
        ) from error
    for key, own in options.items():
        scope.add_options(key, own)
    return list(_parse_sklearn(scope, member, inputs, custom_parsers=custom_parsers))[-1]


def _parse_blend(
    scope: Scope, blend: Blend, inputs: list[Variable], custom_parsers: Parsers = None
) -> list[Variable]:
    adapt_inputs(scope, None, inputs)
    # The blend's outputs are declared first, so that they get the usual names.
    real = real_type(inputs)([None, None])
    types = {"variable": real}
    if is_classifier(blend):
        label = LABEL_TYPES[onnx_labels(blend.classes_).dtype.kind]
        types = {"label": label([None]), "probabilities": real}
    outputs = [scope.declare_local_variable(*each) for each in types.items()]
    answers = [_parse_member(scope, each, inputs, custom_parsers) for _, each in blend._members()]
    operator = scope.declare_local_operator("SltBlend", blend)
    operator.inputs, operator.outputs = answers, outputs
    return outputs


def _convert_blend(scope: Scope, operator: Operator, container: ModelComponentContainer) -> None:
    """`Blend.predict` and `Blend.predict_proba`."""
    blend, graph = operator.raw_operator, Graph(scope, container)
    answers = [Tensor(graph, each.full_name).cast() for each in operator.inputs]
    if is_classifier(blend):  # a forest's probability in float32 can fall just below 0
        answers = [(each.at_least(0) + blend._floor).apply("Log") for each in answers]
    mean = reduce(add, map(mul, answers, (share for share, _ in blend._members())))
    if is_classifier(blend):
        label = operator.outputs[0].full_name
        graph.apply("Gather", onnx_labels(blend.classes_), mean.argmax(), output=label)
        mean = mean.apply("Softmax", axis=1)
    write_numbers(mean, operator.outputs[-1])

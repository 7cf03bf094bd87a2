"""A whole model as an ONNX graph: preparation, network and decoding."""

from __future__ import annotations

import json
import sys

import numpy as np
import onnx
from numpy.typing import DTypeLike

import daskmlp
from daskmlp.export.preparation import encoded_rows, input_names
from daskmlp.export.tracing import Graph, Tensor
from daskmlp.inference.placement import model_of
from daskmlp.model.activations import activate, activation_name
from daskmlp.model.heads.base import Head
from daskmlp.model.model import BARE, Model
from daskmlp.model.perceptron import checked_dtype
from daskmlp.model.scaling import needs_float64


def onnx_model(trained: object, dtype: DTypeLike | None) -> onnx.ModelProto:
    """Build and check the graph of a model; the arguments are those of `to_onnx`."""
    model = model_of(trained)
    _refuse_the_impossible(model)
    network, schema = model.network, model.schema
    if dtype is None:
        is_double = schema.names or needs_float64(model.encoding.centre, model.encoding.factor)
        dtype = "float64" if is_double else network.dtype.name
    given = checked_dtype(dtype)

    graph = Graph(input_names(schema))
    rows = encoded_rows(graph, model.encoding, given, network.dtype)
    architecture = network.architecture
    arrays = architecture.unflatten(network.parameters)
    parameters = {name: graph.constant(array, name=name) for name, array in arrays.items()}
    output = activate(
        architecture.output.activation,
        architecture.logits(*architecture.looked_up(parameters, rows)),
    )

    about = {"columns": list(schema.names)} if schema.names else {}
    if model.kind == BARE:
        outputs = {"output": output}
    else:
        outputs = _decoded(graph, model.head, output, given)
        if model.head.classes is not None:
            about["classes"] = _labels(model.head.classes).tolist()
    result = graph.finish(model.kind, outputs)
    result.producer_name, result.producer_version = "daskmlp", daskmlp.__version__
    onnx.helper.set_model_props(result, {name: json.dumps(v) for name, v in about.items()})
    onnx.checker.check_model(result, full_check=True)
    return result


def _decoded(graph: Graph, head: Head, output: Tensor, given: np.dtype) -> dict[str, Tensor]:
    if head.classes is not None:
        labels = graph.constant(_labels(head.classes), name="classes")
        return {"label": labels[output.argmax(axis=1)], "probabilities": output}
    if head.has_labels:
        return {"label": head.decode(output), "probabilities": output}
    # As in `predict`, float64 rows give float64 predictions, which keep a large target's digits.
    return {"prediction": head.decode(output.astype(given))}


def _labels(classes: np.ndarray) -> np.ndarray:
    """Return the classes as numbers, booleans or text."""
    values = classes
    if values.dtype.kind in "OUT" and all(isinstance(value, str) for value in values):
        return np.array(values.tolist(), object)
    if values.dtype.kind == "O":
        values = np.array(values.tolist())
    if values.dtype.kind not in "biuf":
        raise ValueError(
            f"Cannot export labels of type {type(classes[0]).__name__}, such as "
            f"{classes[0]!r}: ONNX has only numbers and text. Fit on y.astype(str)."
        )
    return values


def _refuse_the_impossible(model: Model) -> None:
    for index, layer in enumerate(model.network.architecture.layers):
        if callable(layer.activation):
            raise ValueError(
                f"Cannot export the activation {activation_name(layer.activation)!r} of layer "
                f"{index}: it is your own Python function. Train with a built-in activation."
            )
    if model.network.architecture.bag:
        raise ValueError(
            "Cannot export a model of sparse columns: ONNX's operators take only dense rows. "
            "Serve it with daskmlp.Model."
        )
    if "" in input_names(model.schema):
        raise ValueError("Cannot export the column named '': ONNX inputs need names. Rename it.")
    if sys.getsizeof(model) >= onnx.checker.MAXIMUM_PROTOBUF:
        raise ValueError(
            "Cannot export these weights and categories: an ONNX file holds less than 2 GB."
        )

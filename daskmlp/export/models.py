"""A whole model as an ONNX graph: preparation, network and decoding."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike

import daskmlp
from daskmlp.data.targets import Classes, Flags, Target
from daskmlp.estimators.predictor import Predictor, predictor_of
from daskmlp.export.preparation import input_names, prepared_rows
from daskmlp.export.tracing import Graph
from daskmlp.network.activations import activate, activation_name
from daskmlp.network.perceptron import MultilayerPerceptron, checked_dtype


def onnx_model(model: Any, dtype: DTypeLike | None) -> onnx.ModelProto:
    """Build and check the graph of a model; the arguments are those of `to_onnx`."""
    predictor = predictor_of(model)
    _refuse_the_impossible(predictor)
    network, schema = predictor.network, predictor.features.schema
    if dtype is None:
        dtype = "float64" if schema.names else network.dtype.name
    given = checked_dtype(dtype)

    graph = Graph(input_names(schema))
    rows = prepared_rows(graph, predictor.features, given, network.dtype)
    architecture = network.architecture
    arrays = architecture.unflatten(network.parameters)
    parameters = {name: graph.constant(array, name=name) for name, array in arrays.items()}
    output = activate(architecture.output.activation, architecture.logits(parameters, rows))

    about = {"columns": schema.names} if schema.names else {}
    if isinstance(model, MultilayerPerceptron):
        outputs = {"output": output}
    else:
        outputs = _decoded(graph, predictor.target, output, given)
        if isinstance(predictor.target, Classes):
            about["classes"] = _labels(predictor.target).tolist()
    result = graph.finish(type(model).__name__, outputs)
    result.producer_name, result.producer_version = "daskmlp", daskmlp.__version__
    onnx.helper.set_model_props(result, {name: json.dumps(v) for name, v in about.items()})
    onnx.checker.check_model(result, full_check=True)
    return result


def _decoded(graph: Graph, target: Target, output: Any, given: np.dtype) -> dict[str, Any]:
    if isinstance(target, Classes):
        labels = graph.constant(_labels(target), name="classes")
        return {"label": labels[output.argmax(axis=1)], "probabilities": output}
    if isinstance(target, Flags):
        return {"label": target.decode(output), "probabilities": output}
    # As in `predict`, float64 rows give float64 predictions, which keep a large target's digits.
    return {"prediction": target.decode(output.astype(given))}


def _labels(target: Classes) -> np.ndarray:
    """Return the classes as numbers, booleans or text."""
    values = target.values
    if values.dtype.kind in "OUT" and all(isinstance(value, str) for value in values):
        return np.array(values.tolist(), object)
    if values.dtype.kind == "O":
        values = np.array(values.tolist())
    if values.dtype.kind not in "biuf":
        raise ValueError(
            f"Cannot export labels of type {type(target.values[0]).__name__}, such as "
            f"{target.values[0]!r}: ONNX has only numbers and text. Fit on y.astype(str)."
        )
    return values


def _refuse_the_impossible(predictor: Predictor) -> None:
    for index, layer in enumerate(predictor.network.architecture.layers):
        if callable(layer.activation):
            raise ValueError(
                f"Cannot export the activation {activation_name(layer.activation)!r} of layer "
                f"{index}: it is your own Python function. Train with a built-in activation."
            )
    if "" in input_names(predictor.features.schema):
        raise ValueError("Cannot export the column named '': ONNX inputs need names. Rename it.")
    if predictor.network.parameters.nbytes >= onnx.checker.MAXIMUM_PROTOBUF:
        raise ValueError("Cannot export these weights: an ONNX file holds less than 2 GB.")

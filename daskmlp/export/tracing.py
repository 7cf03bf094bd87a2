"""An array that records what NumPy code does to it, as an ONNX graph.

This is how the forward pass, written once, also becomes the exported one. Each `Tensor` carries
an array with no rows, on which NumPy itself works out the shape and type of every result.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper

# Old enough for the runtimes that are deployed.
IR_VERSION = 8
OPSETS = {"": 17, "ai.onnx.ml": 2}

_OPERATORS = {
    np.absolute: "Abs",
    np.add: "Add",
    np.cos: "Cos",
    np.divide: "Div",
    np.equal: "Equal",
    np.exp: "Exp",
    np.floor: "Floor",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.isnan: "IsNaN",
    np.less: "Less",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.rint: "Round",
    np.sign: "Sign",
    np.sin: "Sin",
    np.subtract: "Sub",
    np.tanh: "Tanh",
}


class Graph:
    """The inputs, constants and nodes so far. `input_names` are kept free for the inputs."""

    def __init__(self, input_names: Iterable[str]) -> None:
        self._taken = set(input_names)
        self._inputs: list[Tensor] = []
        self._constants: list[onnx.TensorProto] = []
        self._nodes: list[onnx.NodeProto] = []

    def input(self, name: str, dtype: Any, *row_shape: int) -> Tensor:
        """Declare an input of any number of rows; type ``object`` is text."""
        self._inputs.append(Tensor(self, name, np.empty((0, *row_shape), dtype)))
        return self._inputs[-1]

    def constant(self, value: Any, dtype: Any = None, name: str = "") -> Tensor:
        """Store an array in the graph."""
        array, name = np.asarray(value, dtype), self._free(name or f"c{len(self._constants)}")
        self._constants.append(numpy_helper.from_array(array, name))
        return Tensor(self, name, array)

    def node(self, operator: str, inputs: Sequence[Tensor], like: Any, **attributes: Any) -> Tensor:
        """Add a node whose result has the shape and type of `like`."""
        name = self._free(f"{operator}{len(self._nodes)}")
        self._nodes.append(
            helper.make_node(operator, [t.name for t in inputs], [name], **attributes)
        )
        return Tensor(self, name, np.asarray(like))

    def finish(self, title: str, outputs: Mapping[str, Tensor]) -> onnx.ModelProto:
        """Return the model. An output whose name an input has taken gains an underscore."""
        named = [Tensor(self, self._free(name), t.like) for name, t in outputs.items()]
        for source, output in zip(outputs.values(), named, strict=True):
            self._nodes.append(helper.make_node("Identity", [source.name], [output.name]))
        inputs, results = ([t.description() for t in some] for some in (self._inputs, named))
        graph = helper.make_graph(self._nodes, title, inputs, results, self._constants)
        domains = sorted({node.domain for node in self._nodes})
        opsets = [helper.make_opsetid(domain, OPSETS[domain]) for domain in domains]
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)

    def _free(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


class Tensor(NDArrayOperatorsMixin):
    """A value in a `Graph`, with as much of NumPy's interface as our own code uses."""

    def __init__(self, graph: Graph, name: str, like: np.ndarray) -> None:
        self.graph, self.name, self.like = graph, name, like
        self.shape, self.dtype = like.shape, like.dtype

    def description(self) -> onnx.ValueInfoProto:
        """Describe this tensor as an input or output."""
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, ["rows", *self.shape[1:]])

    def astype(self, dtype: Any) -> Tensor:
        """Convert to another type."""
        if self.dtype == dtype:
            return self
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.graph.node("Cast", [self], self.like.astype(dtype), to=kind)

    def reshape(self, *shape: int) -> Tensor:
        """Change the shape. ``len(x)`` is 0, which ONNX reads as "keep this axis"."""
        inputs = [self, self.graph.constant(shape, np.int64)]
        return self.graph.node("Reshape", inputs, self.like.reshape(shape))

    @property
    def T(self) -> Tensor:
        """The transpose."""
        return self.graph.node("Transpose", [self], self.like.T)

    def max(self, axis: int, keepdims: bool) -> Tensor:
        """Return the largest value along an axis."""
        like = self.like.max(axis, keepdims=keepdims)
        # ONNX Runtime mistakes a negative axis when there are no rows.
        axes = [axis % len(self.shape)]
        return self.graph.node("ReduceMax", [self], like, axes=axes, keepdims=int(keepdims))

    def sum(self, axis: int, keepdims: bool) -> Tensor:
        """Return the sum along an axis."""
        inputs = [self, self.graph.constant([axis % len(self.shape)], np.int64)]
        like = self.like.sum(axis, keepdims=keepdims)
        return self.graph.node("ReduceSum", inputs, like, keepdims=int(keepdims))

    def argmax(self, axis: int) -> Tensor:
        """Return the place of the first largest value along an axis."""
        return self.graph.node("ArgMax", [self], self.like.argmax(axis), axis=axis, keepdims=0)

    def __len__(self) -> int:
        return len(self.like)

    def __bool__(self) -> bool:
        raise TypeError("A traced array has no values to branch on. Use `where`.")

    def __getitem__(self, key: Any) -> Tensor:
        result, axis, graph = self, 0, self.graph
        for part in key if isinstance(key, tuple) else (key,):
            if part is None:
                inputs = [result, graph.constant([axis], np.int64)]
                result = graph.node("Unsqueeze", inputs, np.expand_dims(result.like, axis))
            elif not (isinstance(part, slice) and part == slice(None)):
                if not isinstance(part, Tensor):
                    part = graph.constant(np.arange(result.shape[axis])[part], np.int64)
                like = result.like.take(part.like, axis)
                result = graph.node("Gather", [result, part], like, axis=axis)
                axis += len(part.shape) - 1
            axis += 1
        return result

    def __array_namespace__(self) -> Any:
        return np  # Its functions hand a tensor back to the two methods below.

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        # `out` comes only from ``x += y``, which also rebinds x to the result.
        if method != "__call__" or ufunc not in _OPERATORS:
            return NotImplemented
        like = ufunc(*map(_like, inputs))
        return self.graph.node(_OPERATORS[ufunc], self._promoted(inputs), like)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            like = np.where(*map(_like, args))
            return self.graph.node("Where", [args[0], *self._promoted(args[1:])], like)
        if function is np.concatenate:
            like = np.concatenate([part.like for part in args[0]], **kwargs)
            return self.graph.node("Concat", self._promoted(args[0]), like, **kwargs)
        return NotImplemented

    def _promoted(self, values: Sequence[Any]) -> list[Tensor]:
        """Bring operands to one type by NumPy's rules, since ONNX has none."""
        dtype = np.result_type(*map(_like, values))
        return [
            v.astype(dtype) if isinstance(v, Tensor) else self.graph.constant(v, dtype)
            for v in values
        ]


def _like(value: Any) -> Any:
    return value.like if isinstance(value, Tensor) else value

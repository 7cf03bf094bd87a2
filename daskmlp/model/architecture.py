"""The shape of a perceptron, apart from its weights."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from daskmlp.model.activations import Activation, Array, activation_name, namespace
from daskmlp.model.arguments import check_size
from daskmlp.model.blocks import (
    Bag,
    Block,
    Chance,
    Layer,
    Parameter,
    Product,
    Table,
    Weights,
    weigh,
)
from daskmlp.model.hooks import html_view
from daskmlp.model.storage import Stored
from daskmlp.model.tables import Matrix, dense

INITIALIZERS = ("scaled", "uniform")

#: Users' own activations, by the names under which they were saved.
Functions = Mapping[str, Callable[[Array], Array]]


class Stage(NamedTuple):
    """A block in its place: the width before it, and the full name of each of its arrays."""

    block: Block
    inputs: int
    names: dict[str, str]

    def own(self, weights: Weights) -> Weights:
        """Return the block's arrays, under the names that it gave them."""
        return {short: weights[full] for short, full in self.names.items()}


@dataclass(frozen=True, repr=False)
class MLPArchitecture:
    """The layers of a perceptron. Immutable: `with_layer` returns a longer one.

    Parameters
    ----------
    n_inputs : int
        Values in a row. Rows shaped like images are flattened, so (28, 28) is 784.
    layers : tuple of Layer
        Usually added with `with_layer`. The last one is the output.
    embedding : tuple of Block
        The stages before the layers, which the estimators set for table columns.
    members : int
        Copies of all but the last layer, each with its own weights, as in an estimator's
        ensemble. The last layer takes the outputs of them all.

    Examples
    --------
    >>> MLPArchitecture(2).with_layer(10, "relu").with_layer(1, "sigmoid", bias=False)
    MLPArchitecture(2 → 10 relu → 1 sigmoid, no bias; 40 parameters)
    """

    n_inputs: int
    layers: tuple[Layer, ...] = ()
    embedding: tuple[Block, ...] = ()
    members: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_inputs", check_size("The number of inputs", self.n_inputs))

    def with_layer(
        self, units: int, activation: Activation = "relu", bias: bool = True
    ) -> MLPArchitecture:
        """Return this architecture with one more layer.

        Parameters
        ----------
        units : int
            The layer's outputs.
        activation : str or callable
            ``"linear"``, ``"relu"``, ``"leaky_relu"``, ``"sigmoid"``, ``"tanh"``, ``"gelu"``,
            ``"silu"``, ``"softmax"``, ``"step"``, or a ``jax.numpy`` function that keeps the
            shape (n_rows, units).
        bias : bool
            Whether the layer has a bias.
        """
        return replace(self, layers=(*self.layers, Layer(units, activation, bool(bias))))

    @property
    def n_outputs(self) -> int:
        """Values in a row of the output."""
        return self.output.units

    @property
    def output(self) -> Layer:
        """The last layer."""
        if not self.layers:
            raise ValueError("The architecture has no layer. Add an output with with_layer().")
        return self.layers[-1]

    @cached_property
    def stages(self) -> list[Stage]:
        """Every block, in the order in which rows pass through them."""
        stages, width, counts = [], self.dense_inputs, Counter[str]()
        blocks = (*self.embedding, *self.layers)
        for left, block in zip(range(len(blocks))[::-1], blocks, strict=True):
            width *= 1 if left else self.members
            prefix = block.prefix.format(counts[block.prefix])
            names = {name: f"{prefix}.{name}" for name in block.parameters(width)}
            stages.append(Stage(block, width, names))
            counts[block.prefix] += 1
            width = block.width(width)
        return stages

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Each learned array, by name, in the flat order."""
        found, copies = {}, (self.members,) if self.members > 1 else ()
        for stage in self.stages:
            for name, (shape, group) in stage.block.parameters(stage.inputs).items():
                if stage is not self.stages[-1]:
                    shape = (*copies, *shape)
                elif group == "matrix":
                    group = "output"
                found[stage.names[name]] = Parameter(shape, group)
        return found

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The blocks that are looked up, by the names of their arrays."""
        return {s.names["table"]: s.block for s in self.stages if isinstance(s.block, Table)}

    @property
    def bag(self) -> Bag | None:
        """The block that takes the sparse inputs, if there are any."""
        return next((block for block in self.embedding if isinstance(block, Bag)), None)

    @property
    def dense_inputs(self) -> int:
        """The values in a row that come before any sparse ones."""
        return self.n_inputs - (self.bag.columns if self.bag else 0)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each learned array, by name, in the flat order."""
        return {name: parameter.shape for name, parameter in self.parameters.items()}

    @property
    def n_parameters(self) -> int:
        """Length of the flat parameter vector."""
        return sum(math.prod(shape) for shape in self.shapes.values())

    @property
    def n_table_values(self) -> int:
        """How many of the parameters are in `tables`."""
        return sum(math.prod(self.parameters[name].shape) for name in self.tables)

    @property
    def embedded_width(self) -> int:
        """Values in a row that reaches the first layer."""
        width = self.dense_inputs
        for block in self.embedding:
            width = block.width(width)
        return width

    def unflatten(self, flat: Array, tables: bool = True) -> dict[str, Array]:
        """Split a vector of shape (n_parameters,), or one without `tables`, into named arrays."""
        arrays, start = {}, 0
        for name, shape in self.shapes.items():
            if tables or name not in self.tables:
                arrays[name] = flat[start : start + math.prod(shape)].reshape(shape)
                start += math.prod(shape)
        return arrays

    def flatten(self, arrays: Weights, tables: bool = True) -> np.ndarray:
        """Undo `unflatten`."""
        names = (name for name in self.parameters if tables or name not in self.tables)
        return np.concatenate([np.ravel(arrays[name]) for name in names])

    def initial_parameters(
        self, rng: np.random.Generator, initializer: str = "scaled"
    ) -> np.ndarray:
        """Draw a flat vector to start training from, without the tables, which start at 0.

        ``"scaled"`` leaves it to each block, and a layer shrinks its range with its number of
        inputs. ``"uniform"`` is Ignite's [-1, 1).
        """
        if initializer == "uniform":
            return rng.uniform(-1, 1, self.n_parameters)
        stages = [stage for stage in self.stages if not isinstance(stage.block, Table)]
        embedded = [name for s in stages[: -len(self.layers)] for name in s.names.values()]
        arrays = {name: rng.normal(0, 0.3, self.parameters[name].shape) for name in embedded}
        for block, inputs, names in stages:
            noise = {short: arrays[full] for short, full in names.items() if full in arrays}
            arrays |= {names[n]: values for n, values in block.initial(inputs, rng, noise).items()}
        return self.flatten(arrays, tables=False)

    def settled(self, flat: np.ndarray) -> tuple[MLPArchitecture, Weights]:
        """Return an architecture and its arrays that compute the same as a trained member does."""
        weights = self.unflatten(flat)
        pairs = [stage.block.settled(stage.own(weights)) for stage in self.stages]
        blocks = tuple(block for block, _ in pairs)
        layers = cast(tuple[Layer, ...], blocks[len(self.embedding) :])
        plain = MLPArchitecture(self.n_inputs, layers, blocks[: len(self.embedding)])
        return plain, {
            full: arrays[short]
            for stage, (_, arrays) in zip(plain.stages, pairs, strict=True)
            for short, full in stage.names.items()
        }

    def looked_up(self, weights: Weights, x: Matrix) -> tuple[Weights, Array]:
        """Return what `logits` takes: each table's vectors for `x` in its place, and dense rows."""
        rows = dense(x[:, : self.dense_inputs]) if self.bag else x
        found = dict(weights)
        for name, block in self.tables.items():
            table, given = weights[name], x if block is self.bag else rows
            if self.members == 1:
                found[name] = block.look_up(table, given)
            else:
                found[name] = [block.look_up(table[m], given) for m in range(self.members)]
        return found, rows

    def logits(
        self,
        weights: Weights,
        x: Array,
        dropout: Callable[[int, Array], Array] | None = None,
        product: Product = weigh,
        chance: Chance | None = None,
    ) -> Array:
        """Run the forward pass, in NumPy or JAX, up to the output's activation.

        Parameters
        ----------
        weights : mapping
            As from `unflatten`, and then from `looked_up` if there are tables.
        x : array of shape (n_rows, dense_inputs)
            Rows.
        dropout : callable, optional
            Applied to each hidden layer's number and output.
        product : callable
            What stands in for `weigh`, to give it a quicker gradient.
        chance : callable, optional
            In training, the randomness with which blocks disturb their inputs.

        Returns
        -------
        array of shape (n_rows, n_outputs)
        """
        *stages, last = self.stages

        def hidden(weights: Weights, x: Array) -> Array:
            for index, stage in enumerate(stages):
                x = stage.block.disturbed(x, chance) if chance else x
                x = stage.block.apply(stage.own(weights), x, product)
                if dropout and index >= len(self.embedding):
                    x = dropout(index - len(self.embedding), x)
            return x

        if self.members == 1:
            return self.output.logits(last.own(weights), hidden(weights, x), product)
        names = [name for stage in stages for name in stage.names.values()]
        each = [hidden({n: weights[n][m] for n in names}, x) for m in range(self.members)]
        return self.output.logits(
            last.own(weights), namespace(x).concatenate(each, axis=1), product
        )

    @property
    def summary(self) -> str:
        """The widths and activations, on one line."""
        stages = [str(self.n_inputs)]
        if self.embedding:
            stages.append(f"{self.embedded_width} embedded")
        for layer in self.layers:
            no_bias = "" if layer.bias else ", no bias"
            stages.append(f"{layer.units} {activation_name(layer.activation)}{no_bias}")
        if self.members > 1:
            stages[1:-1] = [f"{self.members} × ({' → '.join(stages[1:-1])})"]
        return " → ".join(stages)

    def stored(self) -> Stored:
        """Describe the architecture for a file. A user's own activation leaves only its name."""
        layers, owners = [], dict[str, Activation]()
        for index, layer in enumerate(self.layers):
            role, name = "activation", activation_name(layer.activation)
            if callable(layer.activation):
                role = "function"
                if owners.setdefault(name, layer.activation) is not layer.activation:
                    name = f"{name}_{index}"  # Two functions of one name, such as lambdas.
            layers.append({"units": layer.units, "bias": layer.bias, role: name})
        embedding = [block.stored() for block in self.embedding]
        sizes = {"inputs": self.n_inputs, "members": self.members}
        return sizes | {"embedding": embedding, "layers": layers}

    @classmethod
    def restored(cls, stored: Stored, functions: Functions) -> MLPArchitecture:
        """Undo `stored`."""
        needed = sorted({layer["function"] for layer in stored["layers"] if "function" in layer})
        if not set(needed) <= set(functions):
            example = ", ".join(f"{name!r}: ..." for name in needed)
            raise ValueError(
                "This model uses your own activation, and a model file holds no code. "
                f"Pass it in: load(path, functions={{{example}}})."
            )
        embedding = tuple(map(Block.restored, stored["embedding"]))
        architecture = cls(stored["inputs"], (), embedding, stored["members"])
        for layer in stored["layers"]:
            activation = layer.get("activation") or functions[layer["function"]]
            architecture = architecture.with_layer(layer["units"], activation, layer["bias"])
        return architecture

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.n_inputs, self.layers, self.embedding, self.members)

    def _repr_html_(self) -> str:
        return html_view("architecture_html", self)

    def __repr__(self) -> str:
        return f"MLPArchitecture({self.summary}; {self.n_parameters:,} parameters)"

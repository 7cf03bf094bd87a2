"""A model as it travels to the workers, where it may predict on a GPU."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from daskmlp.execution.compiling import compile_once, on_device, padded
from daskmlp.execution.devices import prediction_device
from daskmlp.model.activations import Array, activate
from daskmlp.model.blocks import Weights
from daskmlp.model.model import Model
from daskmlp.model.perceptron import MultilayerPerceptron
from daskmlp.model.tables import Matrix

GPU_SLABS = 4

Forward = Callable[[Matrix], np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Placed(Model):
    """A model with no record of its training, which uses a GPU where `device` says so."""

    device: str = "cpu"

    def _forward(self, dtype: np.dtype, slab: int) -> tuple[Forward, int]:
        if prediction_device(self.device) == "cpu":
            return super()._forward(dtype, slab)
        return compiled_forward(self.network, GPU_SLABS * slab, "gpu", dtype), GPU_SLABS * slab


def placed(model: Model, device: str | None = None) -> Placed:
    """Return the model to send to workers; by default, for the device that it had, or the CPU."""
    device = device or (model.device if isinstance(model, Placed) else "cpu")
    return Placed(model.encoding, model.network, model.head, model.kind, None, device)


def model_of(trained: object) -> Model:
    """Return the `Model` of anything that has been trained."""
    if isinstance(trained, Model):
        return trained
    if isinstance(trained, MultilayerPerceptron):
        return Model.bare(trained)
    if isinstance(model := getattr(trained, "_model", None), Model):
        return model
    raise ValueError(
        "Give a fitted MLPClassifier or MLPRegressor, a Model or a MultilayerPerceptron. This "
        f"{type(trained).__name__} is not fitted, or is none of them."
    )


def compiled_forward(
    network: MultilayerPerceptron, rows: int, device: str, dtype: np.dtype | None = None
) -> Forward:
    """Return what ``network.forward`` does for up to `rows` rows, compiled for a device.

    Tables stay on the host, and only the vectors that rows need are sent.
    """
    import jax

    architecture, precision = network.architecture, dtype or network.dtype

    def outputs(weights: Weights, vectors: Weights, x: Array) -> Array:
        logits = architecture.logits({**weights, **vectors}, x)
        return activate(architecture.output.activation, logits)

    def arguments(x: Matrix) -> tuple[Weights, Array]:
        found, x = network.looked_up(x, precision)
        vectors = {name: found[name] for name in architecture.tables}
        return jax.tree.map(lambda part: padded(part, rows, precision), (vectors, x))

    nothing = np.zeros((0, architecture.n_inputs))
    arrays, _ = network.looked_up(nothing, precision)
    with on_device(device, precision):
        weights = jax.device_put({n: a for n, a in arrays.items() if n not in architecture.tables})
        lowered = jax.jit(outputs).lower(weights, *arguments(nothing))
        # Known by its text, since a user's own activation is a new object in every task.
        compiled = compile_once((lowered.as_text(), device), lowered.compile)

    def forward(x: Matrix) -> np.ndarray:
        with on_device(device, precision):
            return np.asarray(compiled(weights, *arguments(x)))[: x.shape[0]]

    return forward

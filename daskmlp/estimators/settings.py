"""The settings that both estimators share."""

from __future__ import annotations

import secrets
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from daskmlp.network.activations import activation_name, checked_activation
from daskmlp.training.arguments import check_choice, check_count, check_number
from daskmlp.training.devices import DEVICES

# These say where and how a fit is run or watched. They do not decide what it learns.
CIRCUMSTANCES = (
    "warm_start",
    "device",
    "time_limit",
    "checkpoint",
    "checkpoint_interval",
    "callbacks",
    "verbose",
)

PARAMETERS = """hidden_layer_sizes : sequence of int
        Units in each hidden layer; may be empty.
    activation : str or callable
        Of the hidden layers: any that `MLPArchitecture.with_layer` takes.
    embeddings : bool or "auto"
        Whether numeric columns also get learned periodic features.
    max_epochs : int or "auto"
        Passes over the rows. The learning rate falls to 0 over exactly this many.
    batch_size : int or "auto"
        Rows in one replica's step.
    learning_rate_init : float or "auto"
        The peak rate of AdamW. With ``"auto"``, a fit that diverges goes back and lowers it.
    weight_decay, dropout : float or "auto"
        The regularisation.
    replicas : int or "auto"
        How many copies of the network train at once, each on its share of the rows.
    local_iterations : int or "auto"
        Steps that each replica takes in a global iteration.
    outer_momentum : float or "auto"
        Nesterov momentum across global iterations.
    preprocess : bool
        Whether to scale numbers and targets, fill in missing values and encode categories.
    shuffle : bool or "auto"
        Whether to shuffle rows between partitions; ``"auto"`` does if they are ordered.
    early_stopping : bool
        Whether to stop when the validation loss stalls, and keep the best weights.
    validation_fraction : float or "auto"
        The random share of rows to hold out, unless ``fit`` is given `validation_data`.
    n_iter_no_change : int
        Checks of the validation loss, out of about 20 in a fit, that may pass with no gain.
    tol : float
        The least fall of the validation loss that counts as a gain.
    random_state : int or RandomState, optional
        Fixes every random choice.
    warm_start : bool
        Whether ``fit`` carries on from the present weights, optimizer state and preparation.
    device : {"auto", "cpu", "gpu"}
        ``"auto"`` takes the GPU if every worker has one.
    time_limit : float, optional
        Stop after the global iteration in which this many seconds have passed.
    checkpoint : path or URL, optional
        A folder to write checkpoints to, and to resume from.
    checkpoint_interval : float
        Seconds between checkpoints.
    callbacks : callable or list of callable, optional
        Each gets a `Report` after every global iteration, and may return True to stop.
    verbose : bool or "auto"
        Show progress; ``"auto"`` does so in a notebook or terminal."""


@dataclass(repr=False, eq=False)
class Settings:
    """Constructor arguments, stored as given; scikit-learn wants them checked only in ``fit``."""

    # The network
    hidden_layer_sizes: Any = (256, 256)
    activation: Any = "relu"
    _: KW_ONLY
    embeddings: bool | str = "auto"

    # The recipe
    max_epochs: int | str = "auto"
    batch_size: int | str = "auto"
    learning_rate_init: float | str = "auto"
    weight_decay: float | str = "auto"
    dropout: float | str = "auto"
    replicas: int | str = "auto"
    local_iterations: int | str = "auto"
    outer_momentum: float | str = "auto"

    # The data
    preprocess: bool = True
    shuffle: bool | str = "auto"
    early_stopping: bool = True
    validation_fraction: float | str = "auto"
    n_iter_no_change: int = 10
    tol: float = 0.0
    random_state: Any = None

    # The circumstances
    warm_start: bool = False
    device: str = "auto"
    time_limit: float | None = None
    checkpoint: Any = None
    checkpoint_interval: float = 30.0
    callbacks: Any = None
    verbose: bool | str = "auto"

    def _check_settings(self) -> None:
        for units in np.ravel(self.hidden_layer_sizes).tolist():
            check_count("Each of hidden_layer_sizes", units)
        checked_activation(self.activation)
        for name in ("max_epochs", "batch_size", "replicas", "local_iterations"):
            check_count(name, getattr(self, name), "auto")
        for name in ("dropout", "outer_momentum", "validation_fraction"):
            check_number(name, getattr(self, name), "auto", below=1)
        for name in ("embeddings", "shuffle"):
            check_choice(name, getattr(self, name), ("auto", True, False))
        check_number("learning_rate_init", self.learning_rate_init, "auto", positive=True)
        check_number("weight_decay", self.weight_decay, "auto")
        check_count("n_iter_no_change", self.n_iter_no_change)
        check_number("tol", self.tol)
        check_number("time_limit", self.time_limit, None)
        check_number("checkpoint_interval", self.checkpoint_interval)
        check_choice("device", self.device, DEVICES)
        if not isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            check_count("random_state", self.random_state, None, least=0)

    def _seed(self, iterations_before: int) -> int:
        """Return a fit's seed. One that carries on from another must not repeat its batches."""
        if self.random_state is None:
            return secrets.randbits(32)
        if isinstance(self.random_state, Integral):
            return int(self.random_state) + (iterations_before << 32)
        return int.from_bytes(self.random_state.bytes(4))


def plain_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return constructor arguments as JSON values, leaving out what only this process has."""
    plain = {name: _plain(value) for name, value in settings.items() if name != "callbacks"}
    plain["hidden_layer_sizes"] = np.ravel(settings["hidden_layer_sizes"]).tolist()
    plain["activation"] = activation_name(settings["activation"])
    if not isinstance(settings["random_state"], Integral):
        plain["random_state"] = None
    # A URL may hold credentials, and a shared model should not write to its maker's folder.
    # Nor should one that was trained on a GPU insist on one.
    return plain | {"checkpoint": None, "device": "cpu" if settings["device"] == "cpu" else "auto"}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):  # JSON would turn keys that are numbers into text.
        return [[_plain(key), _plain(item)] for key, item in value.items()]
    return value.item() if isinstance(value, np.generic) else value

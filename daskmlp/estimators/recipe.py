"""The default recipe: small rules from the data's size and the cluster's to each setting.

The rules see sizes only, never values or a clock, so they choose the same on every run.
``docs/estimators.md`` gives the measurements behind them.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np

logger = logging.getLogger(__name__)

N = TypeVar("N", int, float)

# Rough costs, which need only be right within a factor of three or so.
FLOPS = {"cpu": 1.5e11, "gpu": 1e13}
STEP_SECONDS = {"cpu": 2e-5, "gpu": 4e-5}
# Reading and updating a value of a table takes as long as so many operations of a product.
LOOKUP_FLOPS = 300
CHECKS = 20
# With fewer rows for each, over all epochs, replicas drift apart and the model suffers.
ROWS_SEEN_PER_REPLICA = 330_000
MAX_REPLICAS = 256
VERY_WIDE = 700
# For 30,000 rows and layers of 128.
MUON_RATE, MUON_DECAY, MUON_DROPOUT = 0.02, 0.22, 0.02
# A shorter fit is not split between replicas. Its spare cores do more good as members.
SECONDS_PER_REPLICA = 5.0
MAX_MEMBERS, MAX_ENSEMBLE_PARAMETERS = 8, 10_000_000


@dataclass(frozen=True)
class Workload:
    """What the rules may know.

    Attributes
    ----------
    rows, inputs, parameters : int
        Training rows, values in a prepared row, and weights in the network but for its tables.
    slots : int
        Replicas that could run at once.
    remote : bool
        Whether they are on a cluster.
    device : {"cpu", "gpu"}
        What they compute on.
    layers : tuple of int
        The sizes of the hidden layers.
    optimizer : {"muon", "adamw"}
        What takes the steps.
    table_values, looked_up : int, float
        Weights in the tables, and how many of them a row reads.
    """

    rows: int
    inputs: int
    parameters: int
    slots: int
    remote: bool
    device: str
    layers: tuple[int, ...] = ()
    optimizer: str = "adamw"
    table_values: int = 0
    looked_up: float = 0

    def step_seconds(self, batch_size: int) -> float:
        """Estimate the time of one step, in which updating the weights costs some rows' worth."""
        update = 40 + 3 * max(self.layers, default=0) * (self.optimizer == "muon")
        flops = (
            6 * self.parameters * (batch_size + update) + LOOKUP_FLOPS * self.looked_up * batch_size
        )
        return STEP_SECONDS[self.device] + flops / FLOPS[self.device]

    def sync_seconds(self, replicas: int) -> float:
        """Estimate the fixed cost of a global iteration."""
        # A table has no moments or mean to go with it.
        size = self.parameters + self.table_values / 4
        if not self.remote:
            return 0.002 + replicas * (0.0003 + 4e-9 * size)
        levels = 1 + math.log(replicas, 4)
        return 0.001 * replicas + levels * (0.008 + 4e-8 * size)


@dataclass(frozen=True)
class Recipe:
    """The settings of a fit, whether the user gave them or the rules chose them."""

    max_epochs: int
    replicas: int
    batch_size: int
    local_iterations: int
    outer_momentum: float
    learning_rate_init: float
    weight_decay: float
    dropout: float
    optimizer: str
    members: int
    extra_epochs: int
    hidden_layer_sizes: tuple[int, ...]

    def __post_init__(self) -> None:
        # A file has only lists.
        object.__setattr__(self, "hidden_layer_sizes", tuple(self.hidden_layer_sizes))

    @classmethod
    def choose(cls, given: Mapping[str, float | str], work: Workload) -> Recipe:
        """Fill in each setting that is ``"auto"``; each rule needs only earlier settings."""

        def pick(name: str, automatic: N) -> N:
            return automatic if given[name] == "auto" else type(automatic)(given[name])

        epochs = pick("max_epochs", auto_epochs(work))
        for_a_member = replace(work, slots=max(1, work.slots // pick("members", 1)))
        replicas = min(work.rows, pick("replicas", auto_replicas(for_a_member, epochs)))
        batch_size = pick("batch_size", auto_batch_size(work, replicas))
        steps = epochs * math.ceil(work.rows / replicas / batch_size)
        extra_epochs = auto_extra_epochs(work, epochs) if given["max_epochs"] == "auto" else 0
        recipe = cls(
            epochs,
            replicas,
            batch_size,
            pick("local_iterations", auto_local_iterations(work, replicas, batch_size, steps)),
            pick("outer_momentum", auto_outer_momentum(replicas)),
            pick("learning_rate_init", auto_learning_rate(work, steps)),
            pick("weight_decay", auto_weight_decay(work)),
            pick("dropout", auto_dropout(work, epochs)),
            work.optimizer,
            # Given replicas promise the same model on any cluster.
            pick("members", auto_members(work, replicas) if given["replicas"] == "auto" else 1),
            pick("extra_epochs", extra_epochs),
            work.layers,
        )
        logger.info("Chose %s for %s", recipe, work)
        return recipe


SETTINGS = tuple(field.name for field in fields(Recipe))


def auto_epochs(work: Workload) -> int:
    """Take fewer passes the more rows there are, down to 2, and always enough for 400 steps."""
    # Very wide rows cost more, and each teaches more.
    for_width = 0.7 if work.inputs > VERY_WIDE else 1
    passes = np.clip(25 * for_width * (6000 / work.rows) ** 0.35, 2, 25)
    return math.ceil(max(passes, 400 / math.ceil(work.rows / auto_batch_size(work))))


def auto_extra_epochs(work: Workload, epochs: int) -> int:
    """Let a short fit take three times as long if it still gains, and a long one twice."""
    return epochs * (2 if _seconds_alone(work, epochs) < SECONDS_PER_REPLICA else 1)


def auto_replicas(work: Workload, epochs: int) -> int:
    """Use the replicas that save the most time, among those few enough to keep the quality."""
    seen = work.rows * epochs
    most = min(work.slots, MAX_REPLICAS, max(1 + (seen >= 100_000), seen // ROWS_SEEN_PER_REPLICA))
    most = max(1, min(most, int(_seconds_alone(work, epochs) / SECONDS_PER_REPLICA)))

    def seconds(replicas: int) -> float:
        batch_size = auto_batch_size(work, replicas)
        steps = work.rows * epochs / replicas / batch_size
        iterations = steps / auto_local_iterations(work, replicas, batch_size, steps)
        # A lone replica spreads its matrix products over the threads of its process.
        speedup = 1.2 if replicas == 1 and work.slots > 1 and not work.remote else 1
        computing = steps * work.step_seconds(batch_size) / speedup
        return computing + iterations * work.sync_seconds(replicas)

    return min(range(1, most + 1), key=seconds)


def auto_members(work: Workload, replicas: int) -> int:
    """Take a member for each set of cores that replicas leave idle. Linear models all agree."""
    affordable = MAX_ENSEMBLE_PARAMETERS // (work.parameters + work.table_values)
    most = min(MAX_MEMBERS, work.slots // replicas, affordable)
    return max(1, most) if work.layers else 1


def auto_batch_size(work: Workload, replicas: int = 1) -> int:
    """Follow the square root of a replica's rows. Muon's costly steps want larger batches."""
    root = math.sqrt(work.rows / replicas)
    if work.optimizer == "muon":
        return int(np.clip(32 * round(3 * root / 32), 32, 8192 if work.device == "gpu" else 2048))
    # A GPU does a larger batch in the same time.
    scale = 4 if work.device == "gpu" and work.rows >= 1e6 else 1
    return scale * int(np.clip(16 * round(root / 16), 32, 1024))


def checks(epochs: int) -> int:
    """Return how often to check the validation loss. Overfitting takes several epochs."""
    return min(CHECKS, 2 * epochs)


def least_iterations(replicas: int) -> int:
    """Return how often replicas must combine for the result to match one replica's."""
    return max(CHECKS, round(min(10 * replicas, 28 * math.sqrt(replicas))))


def auto_local_iterations(work: Workload, replicas: int, batch_size: int, steps: float) -> int:
    """Take enough steps to hide the cost of combining, unless quality needs it more often."""
    hidden = max(0.25, 20 * work.sync_seconds(replicas)) / work.step_seconds(batch_size)
    # Each iteration copies the tables, and they are checked only at the end of an epoch anyway.
    is_costly = replicas == 1 and work.table_values > work.parameters
    most = steps if is_costly else steps / least_iterations(replicas)
    # Rounding a few steps up would cost too many of the iterations.
    return math.ceil(min(hidden, most if most > 5 else max(1, int(most))))


def auto_outer_momentum(replicas: int) -> float:
    """Averaging shortens the steps' random part; momentum gives the distance back."""
    return round(min(0.7, 1 - replicas**-0.5), 2)


def auto_learning_rate(work: Workload, steps: int) -> float:
    """Lower the peak rate for wide rows, large networks and long runs; raise it for short ones."""
    if work.optimizer == "muon":
        for_width = math.sqrt(128 / max(128, *work.layers, 0))
        return float(f"{MUON_RATE * for_width * np.clip(math.sqrt(2000 / steps), 0.2, 1):.2g}")
    for_width = np.clip(0.1 / math.sqrt(max(1, work.inputs)), 1e-3, 1e-2)
    for_size = min(1, math.sqrt(400_000 / work.parameters))
    for_length = np.clip(math.sqrt(np.clip(steps, 800, 10_000) / steps), 0.2, 1.6)
    return float(f"{min(1e-2, for_width * for_size * for_length):.2g}")


def auto_weight_decay(work: Workload) -> float:
    """Let the pull towards small weights fade as rows grow, and as the network shrinks."""
    if work.optimizer == "muon":
        usual = MUON_DECAY * (30_000 / work.rows) ** 0.1
        return float(f"{max(usual, min(2, 1200 / work.rows)):.2g}")
    capacity = min(1, math.sqrt(work.parameters / 60_000))
    return float(f"{np.clip(600 * capacity / work.rows, 0.05, 6):.2g}")


def auto_dropout(work: Workload, epochs: int) -> float:
    """Drop units only when rows are seen often enough to be memorised."""
    if work.optimizer == "muon" and epochs > 2:
        for_width = np.clip(work.inputs / 150, 0.8, 3)
        usual = MUON_DROPOUT * for_width * (30_000 / work.rows) ** 0.2
        return float(f"{min(0.2, max(usual, 120 / work.rows)):.2g}")
    return 0.1 if epochs > 5 else 0.0


def _seconds_alone(work: Workload, epochs: int) -> float:
    """Estimate the time that one replica would take."""
    batch_size = auto_batch_size(work)
    return work.rows * epochs / batch_size * work.step_seconds(batch_size)

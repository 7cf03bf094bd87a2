"""The default recipe: small rules from the data's size and the cluster's to each setting.

The rules see sizes only, never values or a clock, so they choose the same on every run.
``docs/estimators.md`` gives the measurements behind them.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TypeVar

import numpy as np

from daskmlp.model.blocks import Block, Categories, Waves
from daskmlp.model.encoding import Encoding

logger = logging.getLogger(__name__)

N = TypeVar("N", int, float)

# Rough costs, which need only be right within a factor of three or so.
FLOPS = {"cpu": 1.5e11, "gpu": 1e13}
STEP_SECONDS = {"cpu": 2e-5, "gpu": 4e-5}
CHECKS = 20
# With fewer rows for each, over all epochs, replicas drift apart and the model suffers.
ROWS_SEEN_PER_REPLICA = 330_000
MAX_REPLICAS = 256
WAVES, ONE_HOT_LIMIT, CATEGORY_WIDTH = 8, 16, 8


@dataclass(frozen=True)
class Workload:
    """What the rules may know.

    Attributes
    ----------
    rows, inputs, parameters : int
        Training rows, values in a prepared row, and weights in the network.
    slots : int
        Replicas that could run at once.
    remote : bool
        Whether they are on a cluster.
    device : {"cpu", "gpu"}
        What they compute on.
    """

    rows: int
    inputs: int
    parameters: int
    slots: int
    remote: bool
    device: str

    def step_seconds(self, batch_size: int) -> float:
        """Estimate the time of one step; updating the weights costs about 40 rows."""
        return (
            STEP_SECONDS[self.device] + 6 * self.parameters * (batch_size + 40) / FLOPS[self.device]
        )

    def sync_seconds(self, replicas: int) -> float:
        """Estimate the fixed cost of a global iteration."""
        if not self.remote:
            return 0.002 + replicas * (0.0003 + 4e-9 * self.parameters)
        levels = 1 + math.log(replicas, 4)
        return 0.001 * replicas + levels * (0.008 + 4e-8 * self.parameters)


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

    @classmethod
    def choose(cls, given: Mapping[str, float | str], work: Workload) -> Recipe:
        """Fill in each setting that is ``"auto"``; each rule needs only earlier settings."""

        def pick(name: str, automatic: N) -> N:
            return automatic if given[name] == "auto" else type(automatic)(given[name])

        epochs = pick("max_epochs", auto_epochs(work))
        replicas = min(work.rows, pick("replicas", auto_replicas(work, epochs)))
        batch_size = pick("batch_size", auto_batch_size(work, replicas))
        steps = epochs * math.ceil(work.rows / replicas / batch_size)
        recipe = cls(
            epochs,
            replicas,
            batch_size,
            pick("local_iterations", auto_local_iterations(work, replicas, batch_size, steps)),
            pick("outer_momentum", auto_outer_momentum(replicas)),
            pick("learning_rate_init", auto_learning_rate(work, steps)),
            pick("weight_decay", auto_weight_decay(work)),
            pick("dropout", auto_dropout(epochs)),
        )
        logger.info("Chose %s for %s", recipe, work)
        return recipe


SETTINGS = tuple(field.name for field in fields(Recipe))


def embedding(encoding: Encoding, rows: int, periodic: bool | str) -> tuple[Block, ...]:
    """Return the blocks that come before the layers."""
    numbers, counts = len(encoding.centre), tuple(map(len, encoding.vocabularies))
    if periodic == "auto":
        periodic = encoding.enabled and auto_embeddings(rows, numbers)
    blocks: list[Block] = []
    if periodic and numbers:
        blocks.append(Waves(numbers, WAVES, codes=len(counts)))
    if counts:
        widths = tuple(CATEGORY_WIDTH if count > ONE_HOT_LIMIT else 0 for count in counts)
        blocks.append(Categories(counts, widths))
    return tuple(blocks)


def auto_embeddings(rows: int, numbers: int) -> bool:
    """Give numbers periodic features in narrow tables that have the rows to learn them."""
    return 0 < numbers <= 48 and rows >= max(1500, 200 * numbers)


def auto_epochs(work: Workload) -> int:
    """Take 12 passes, fewer past a million rows, and on small data enough for 400 steps."""
    passes = np.clip(12 * math.sqrt(1e6 / work.rows), 2, 12)
    return math.ceil(max(passes, 400 / math.ceil(work.rows / auto_batch_size(work, 1))))


def auto_replicas(work: Workload, epochs: int) -> int:
    """Use the replicas that save the most time, among those few enough to keep the quality."""
    seen = work.rows * epochs
    most = min(work.slots, MAX_REPLICAS, max(1 + (seen >= 100_000), seen // ROWS_SEEN_PER_REPLICA))

    def seconds(replicas: int) -> float:
        batch_size = auto_batch_size(work, replicas)
        steps = work.rows * epochs / replicas / batch_size
        iterations = steps / auto_local_iterations(work, replicas, batch_size, steps)
        # A lone replica spreads its matrix products over the threads of its process.
        speedup = 1.2 if replicas == 1 and work.slots > 1 and not work.remote else 1
        computing = steps * work.step_seconds(batch_size) / speedup
        return computing + iterations * work.sync_seconds(replicas)

    return min(range(1, most + 1), key=seconds)


def auto_batch_size(work: Workload, replicas: int) -> int:
    """Take the square root of a replica's rows. A GPU does a larger batch in the same time."""
    scale = 4 if work.device == "gpu" and work.rows >= 1e6 else 1
    return scale * int(np.clip(16 * round(math.sqrt(work.rows / replicas) / 16), 32, 1024))


def checks(epochs: int) -> int:
    """Return how often to check the validation loss. Overfitting takes several epochs."""
    return min(CHECKS, 2 * epochs)


def least_iterations(replicas: int) -> int:
    """Return how often replicas must combine for the result to match one replica's."""
    return max(CHECKS, round(min(10 * replicas, 28 * math.sqrt(replicas))))


def auto_local_iterations(work: Workload, replicas: int, batch_size: int, steps: float) -> int:
    """Take enough steps to hide the cost of combining, unless quality needs it more often."""
    hidden = max(0.25, 20 * work.sync_seconds(replicas)) / work.step_seconds(batch_size)
    return math.ceil(min(hidden, steps / least_iterations(replicas)))


def auto_outer_momentum(replicas: int) -> float:
    """Averaging shortens the steps' random part; momentum gives the distance back."""
    return round(min(0.7, 1 - replicas**-0.5), 2)


def auto_learning_rate(work: Workload, steps: int) -> float:
    """Lower the peak rate for wide rows, large networks and long runs; raise it for short ones."""
    for_width = np.clip(0.1 / math.sqrt(max(1, work.inputs)), 1e-3, 1e-2)
    for_size = min(1, math.sqrt(400_000 / work.parameters))
    for_length = np.clip(math.sqrt(np.clip(steps, 800, 10_000) / steps), 0.2, 1.6)
    return float(f"{min(1e-2, for_width * for_size * for_length):.2g}")


def auto_weight_decay(work: Workload) -> float:
    """Let the pull towards small weights fade as rows grow, and as the network shrinks."""
    capacity = min(1, math.sqrt(work.parameters / 60_000))
    return float(f"{np.clip(600 * capacity / work.rows, 0.05, 6):.2g}")


def auto_dropout(epochs: int) -> float:
    """Drop units only when rows are seen often enough to be memorised."""
    return 0.1 if epochs > 5 else 0.0

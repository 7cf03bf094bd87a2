"""How the members of an ensemble start, and how their settings differ."""

from __future__ import annotations

from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from daskmlp.estimators.recipe import Recipe
from daskmlp.model.architecture import MLPArchitecture
from daskmlp.training.blend import Blend
from daskmlp.training.optimizers import AdamW, Muon, Optimizer
from daskmlp.training.plan import INITIAL_WEIGHTS, generator, member_seed
from daskmlp.training.snapshot import Snapshot
from daskmlp.training.tables import TableState
from daskmlp.training.updates import State


class Temper(NamedTuple):
    """What a member multiplies each setting by."""

    rate: float = 1.0
    weight_decay: float = 1.0
    dropout: float = 1.0
    detail: float = 1.0


# No rule on sizes can tell a noisy table from one with fine detail. So members lean either way in
# turn, and the validation rows decide how much each counts.
TEMPERS = (
    Temper(1.0, 0.7, 0.5, 2.5),
    Temper(1.0, 1.4, 2.5, 0.2),
    Temper(1.3, 0.5, 0.2, 0.1),
    Temper(0.7, 1.4, 3.0, 2.0),
    Temper(1.0, 1.0, 1.0, 1.0),
    Temper(1.3, 2.0, 0.5, 0.5),
    Temper(0.7, 0.5, 1.0, 0.05),
    Temper(1.0, 1.0, 0.2, 4.0),
)
MOMENTUM, DETAIL = 0.94, 0.2
BETA_1, BETA_2 = 0.9, 0.95
# The tables keep their own rate, unless that of the layers is below the second figure.
TABLE_RATE, LOW_RATE = 1.5, 1e-3
SPARSE_DROPOUT = 0.55
# What the usual first values of each group of arrays are multiplied by.
QUIET = {"matrix": 0.75, "output": 0.01, "table": 0.15}


def tempered(recipe: Recipe, rows: int) -> list[tuple[Optimizer, dict[str, float]]]:
    """Return each member's optimizer, and its other `Rates`."""
    slack = 0.1 if recipe.outer_momentum else 0.0  # The two momenta add up.
    # The more rows a fine bin holds, the less of what it learns is noise.
    members, detail = [], DETAIL * float(np.clip(rows / 30_000, 1, 20)) ** 0.7
    for temper in islice(cycle(TEMPERS), recipe.members) if recipe.members > 1 else [Temper()]:
        rate, decay = (
            temper.rate * recipe.learning_rate_init,
            temper.weight_decay * recipe.weight_decay,
        )
        optimizer: Optimizer = AdamW(rate, decay, BETA_1 - slack, BETA_2)
        if recipe.optimizer == "muon":
            optimizer = Muon(rate, decay, MOMENTUM - slack, temper.detail * detail)
        others = {
            "dropout": 1 - (1 - recipe.dropout) ** temper.dropout,
            "table_rate": TABLE_RATE * min(1, recipe.learning_rate_init / LOW_RATE),
            "sparse_dropout": 1
            - (1 - SPARSE_DROPOUT * (recipe.dropout > 0)) ** temper.dropout**0.5,
        }
        members.append((optimizer, others))
    return members


def untrained(
    architecture: MLPArchitecture, members: int, baseline: np.ndarray, seed: int
) -> Snapshot:
    """Return members that all predict about the `baseline`, so that they first learn no noise."""
    states = []
    for member in range(members):
        flat = architecture.initial_parameters(
            generator(member_seed(seed, member), INITIAL_WEIGHTS)
        )
        arrays = architecture.unflatten(flat, tables=False)
        for name, array in arrays.items():
            array *= QUIET.get(architecture.parameters[name].group, 1)
        arrays[architecture.stages[-1].names["bias"]][:] = baseline
        tables = {name: TableState.untrained(block) for name, block in architecture.tables.items()}
        states.append(State(flat.astype(np.float32), tables=tables))
    return Snapshot(tuple(states), Blend.even(members, baseline))

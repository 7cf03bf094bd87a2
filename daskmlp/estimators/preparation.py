"""All that is done to a block before training, as learned from one survey of the data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskmlp.data.blocks import Block
from daskmlp.data.features import Features
from daskmlp.data.targets import Classes, Target


@dataclass(frozen=True, eq=False)
class Preparation:
    """The encoding of features and targets, and the weighting of rows.

    Attributes
    ----------
    class_weights : ndarray of shape (n_classes,), optional
        What each row's weight is multiplied by.
    mean_weight : float
        What it is then divided by.
    """

    features: Features
    target: Target
    class_weights: np.ndarray | None
    mean_weight: float


def prepare(block: Block, preparation: Preparation) -> Block:
    """Turn a raw block into the numbers that the loop trains on."""
    y, weight = preparation.target.encode(block.y), block.weight
    if preparation.class_weights is not None:
        assert isinstance(preparation.target, Classes)
        weight = preparation.class_weights[y] * (1 if weight is None else weight)
    weight = None if weight is None else weight / preparation.mean_weight
    return Block(preparation.features.encode(block.x), y, weight)

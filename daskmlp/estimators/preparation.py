"""The first half of a fit: raw data to mixed partitions of numbers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from daskmlp.data.blocks import Block
from daskmlp.data.checks import digest, mean_weight
from daskmlp.data.columns import Schema
from daskmlp.data.features import Features
from daskmlp.data.graphs import constant
from daskmlp.data.partitions import Partitions, partition
from daskmlp.data.shuffle import shuffled
from daskmlp.data.split import Split
from daskmlp.data.survey import Survey, check_block, survey
from daskmlp.data.targets import Classes, Target, in_order, target_names
from daskmlp.estimators.recipe import auto_validation_fraction

if TYPE_CHECKING:
    from daskmlp.estimators.fitting import Fitting


@dataclass(frozen=True, eq=False)
class Encoding:
    """All that is done to a block before training.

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


@dataclass(frozen=True)
class Prepared:
    """The rows to train and validate on, and how they were made."""

    training: Partitions
    validation: Partitions | None
    encoding: Encoding
    target_names: list[str] | None
    shuffled: bool


def prepare(fit: Fitting, inputs: tuple, validation_data: tuple | None) -> Prepared:
    """Survey the data in one pass, learn its encoding, and shuffle it if it is ordered."""
    fit.monitor.phase("statistics")
    known = fit.previous and fit.previous.predictor
    schema = known.features.schema if known else Schema.of(inputs[0])
    names = known.target_names if known else target_names(inputs[1])
    data, given = partition(fit.scheduler, *inputs, min_rows=256), None
    if validation_data:
        X, y, *weight = validation_data
        schema.check(X, type(fit.estimator).__name__)
        given = partition(fit.scheduler, X, in_order(y, names), *weight)
    training, validation, found = _survey(fit, schema, data, given)

    encoding = _encoding(fit, schema, found, training.total_rows)
    (shared,) = fit.scheduler.keep([constant("encoding", encoding)])
    targets = 1 if isinstance(encoding.target, Classes) else encoding.target.width
    row_bytes = 4 * (encoding.features.width + targets + 2)

    def encoded(rows: Partitions) -> Partitions:
        return replace(rows.map("encode", _encode, shared), row_bytes=row_bytes)

    training, shuffle = encoded(training), fit.estimator.shuffle
    # The loop shuffles within a partition, so only differences between them matter.
    shuffle = len(data) > 1 and (found.is_ordered(len(data)) if shuffle == "auto" else shuffle)
    if shuffle and not fit.checkpoints.finished:
        fit.monitor.phase("shuffle")
        training = shuffled(training, fit.scheduler, fit.seed, found.sparse_bytes)
    return Prepared(training, validation and encoded(validation), encoding, names, bool(shuffle))


def _survey(
    fit: Fitting, schema: Schema, data: Partitions, given: Partitions | None
) -> tuple[Partitions, Partitions | None, Survey]:
    """Return the training rows, the validation rows, and a survey of the former."""
    scheduler, classify = fit.scheduler, fit.estimator._kind == "MLPClassifier"
    split = Split(0.0 if given else _validation_fraction(fit, data), fit.seed)
    held_out = split.validation(data)
    # One graph, so one read: the survey, the digests, and the held-out rows of every partition.
    hashed = [data, given] if given else [data]
    results = [survey(data, split, schema, classify)]
    results += [digest(rows) for rows in hashed if fit.checkpoints.enabled]
    gathered = held_out.blocks if held_out and scheduler.has_room(held_out.nbytes) else []
    kept = scheduler.keep(results + gathered)
    found, *digests = scheduler.stream(kept[: len(results)])
    if digests:
        fit.checkpoints.claim(data=digests[0], validation__data=digests[1] if given else None)
    if given:
        held_out = given.checked(partial(check_block, schema=schema, classify=classify))
    elif held_out and gathered:
        held_out = replace(held_out, blocks=kept[len(results) :])
    return split.training(data), held_out, found


def _validation_fraction(fit: Fitting, data: Partitions) -> float:
    fraction = fit.estimator.validation_fraction
    if fit.incremental or (fraction == "auto" and not fit.estimator.early_stopping):
        return 0.0
    if fraction == "auto":
        fraction = auto_validation_fraction(data.total_rows, data.row_bytes)
    return fit.checkpoints.choices.setdefault("held out", float(fraction))


def _encoding(fit: Fitting, schema: Schema, found: Survey, rows: int) -> Encoding:
    estimator = fit.estimator
    if fit.previous:
        features, target = fit.previous.predictor.features, fit.previous.predictor.target
    else:
        features = Features.learn(schema, found, estimator.preprocess, fit.incremental)
        target = estimator._learn_target(found.target, fit.classes, fit.incremental)
    weighted = estimator._class_weights(target, found.target)
    class_weights, total = weighted or (None, found.weight)
    return Encoding(features, target, class_weights, mean_weight(total, rows))


def _encode(block: Block, encoding: Encoding) -> Block:
    y, weight = encoding.target.encode(block.y), block.weight
    if encoding.class_weights is not None:
        weight = encoding.class_weights[y] * (1 if weight is None else weight)
    weight = None if weight is None else weight / encoding.mean_weight
    return Block(encoding.features.encode(block.x), y, weight)

"""Prepared data: raw rows as mixed partitions of numbers, for any number of fits to share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from daskmlp.data.checks import mean_weight, total_weight
from daskmlp.data.fingerprints import Fingerprint, check_same, fingerprint
from daskmlp.data.inputs import Inputs
from daskmlp.data.inspection import schema_of
from daskmlp.data.learning import kinds_in_text, learn_encoding, pruning, with_periods, with_ranks
from daskmlp.data.partitions import Partitions, partition
from daskmlp.data.rows import Rows, without_weightless
from daskmlp.data.shuffle import shuffled
from daskmlp.data.split import Split, auto_fraction
from daskmlp.data.survey import Survey, check_rows, survey
from daskmlp.execution.graphs import constant
from daskmlp.execution.scheduler import Scheduler
from daskmlp.model.encoding import Encoding
from daskmlp.model.heads.base import Head, Task, learn_head, restored_head
from daskmlp.model.schema import CATEGORY, NUMBER, ReadAs, Schema
from daskmlp.model.storage import Stored

# Even of very wide rows, a partition holds a batch's worth.
MIN_ROWS = 256


class Weighting(NamedTuple):
    """What each row's weight is multiplied by, for its class, and then divided by."""

    by_class: np.ndarray | None
    mean: float


@dataclass(frozen=True, eq=False)
class Preparation:
    """How data is prepared. Whatever is None is left to `prepare`, which decides it.

    Attributes
    ----------
    seed : int
        Fixes the split and the shuffle.
    held_out : float
        The share of the rows that validates, where no other rows are given for that.
    shuffle : bool
        Whether rows are shuffled between partitions.
    encoding, head, weighting
        What is done to the features, the targets and the weights.
    fingerprints : tuple of Fingerprint
        What the training rows, and any validation rows, must be. If it is empty they may be any,
        and their fingerprints are taken. If it is None, none are.
    first_rules : bool
        Whether the encoding is learned as for a checkpoint of format 1, which did not keep its
        own: from every row, with text as categories, and with no column or placeholder set aside.
        It has no ranks or periods.
    """

    seed: int = 0
    held_out: float | None = None
    shuffle: bool | None = None
    encoding: Encoding | None = None
    head: Head | None = None
    weighting: Weighting | None = None
    fingerprints: tuple[Fingerprint, ...] | None = None
    first_rules: bool = False

    def filled(self, **choices: Any) -> Preparation:
        """Return it with more choices, where it has not yet made its own."""
        open_choices = {name: v for name, v in choices.items() if getattr(self, name) is None}
        return replace(self, **open_choices)

    def stored(self) -> Stored:
        """Describe the preparation for a file."""
        return vars(self) | {
            "encoding": self.encoding and self.encoding.stored(),
            "head": self.head and self.head.stored(),
            "fingerprints": [asdict(found) for found in self.fingerprints or ()],
        }

    @classmethod
    def restored(cls, stored: Stored) -> Preparation:
        """Undo `stored`."""
        parts = {"encoding": Encoding.restored, "head": restored_head, "weighting": Weighting._make}
        values: Stored = {
            name: restore(stored[name]) for name, restore in parts.items() if stored.get(name)
        }
        fingerprints = tuple(Fingerprint(**found) for found in stored["fingerprints"])
        return replace(cls(**stored | values), fingerprints=fingerprints)


@dataclass(frozen=True)
class Prepared:
    """Surveyed, split, encoded and shuffled partitions.

    Attributes
    ----------
    training, validation : Partitions
        Finite numbers, with weights that average 1. Validation is optional.
    encoding : Encoding
        What was done to the features. It holds the schema.
    head : Head
        What was done to the targets.
    baseline : ndarray of shape (n_outputs,)
        The logits of a model that knows nothing of the features.
    is_split : bool
        Whether the validation rows were split off the rows that were given for training.
    preparation : Preparation
        All that was decided. With it, `prepare` makes the same partitions again.
    """

    training: Partitions
    validation: Partitions | None
    encoding: Encoding
    head: Head
    baseline: np.ndarray
    is_split: bool
    preparation: Preparation


def prepare(
    scheduler: Scheduler,
    inputs: Inputs,
    task: Task,
    preparation: Preparation = Preparation(),
    validation: Inputs | None = None,
    *,
    announce: Callable[[str], None] = lambda phase: None,
    will_train: bool = True,
) -> Prepared:
    """Survey the data in one pass, learn its encoding, and shuffle it if it is ordered.

    Parameters
    ----------
    scheduler : Scheduler
        Does the work, and holds the result.
    inputs : Inputs
        The rows, in any form.
    task : Task
        What is to be learned from them.
    preparation : Preparation
        What is already decided.
    validation : Inputs, optional
        Rows to validate on, in place of a random share.
    announce : callable
        Told the name of each phase.
    will_train : bool
        If False, the rows are only surveyed and checked, and the shuffle is spared.
    """
    announce("statistics")
    inputs, known = inputs.unwrapped(), preparation.encoding
    if known:
        missing = dict.fromkeys([*known.schema.missing, *ReadAs.of(inputs.X).missing])
        known = replace(known, schema=replace(known.schema, missing=tuple(missing)))
    schema = known.schema if known else schema_of(scheduler, inputs.X)
    if preparation.first_rules:
        schema = replace(schema, is_sparse=False)
    names = schema.target_names if known else inputs.target_names
    layouts = iter(preparation.fingerprints or ())
    data = partition(
        scheduler, inputs.with_targets(names), next(layouts, None), schema, min_rows=MIN_ROWS
    )
    if known and preparation.fingerprints:
        # Other data may not fit the schema at all, so this comes before the survey.
        check_same(preparation.fingerprints[:1], [scheduler.compute(fingerprint(data))])
    given = None
    if validation:
        validation = validation.unwrapped()
        schema.admit(validation.X)
        given = partition(scheduler, validation.with_targets(names), next(layouts, None), schema)
        if given.weights and not scheduler.compute(total_weight(given)):
            raise ValueError("All validation weights are zero; at least one must be positive.")

    preparation = preparation.filled(held_out=auto_fraction(data))
    split = Split(0.0 if given else preparation.held_out or 0.0, preparation.seed)
    prune = pruning(schema, task, scheduler.resources.memory_limit, preparation.first_rules)
    surveyed = partial(survey, data, split, has_labels=task.has_labels, prune=prune)
    first_survey = surveyed(schema, weightless=preparation.first_rules)
    found, held_out, preparation = _survey(scheduler, first_survey, data, given, split, preparation)
    training = split.training(data)
    mean_weight(found.weight, training.total_rows)  # With no weight, nothing was surveyed.
    if not (known or preparation.first_rules) and (changed := kinds_in_text(schema, found)):
        schema = schema.with_columns(changed)
        found = scheduler.compute(surveyed(schema, weightless=False))
    if given:
        held_out = given.checked(partial(check_rows, schema=schema, has_labels=task.has_labels))

    observed = found.target.observed()
    head = preparation.head.continued(task) if preparation.head else learn_head(task, observed)
    weighting = preparation.weighting
    if weighting is None:
        weighted = task.class_weight is not None
        by_class, total = head.class_weights(task, observed) if weighted else (None, found.weight)
        weighting = Weighting(by_class, mean_weight(total, training.total_rows))
    baseline = head.baseline(observed, weighting.by_class)
    schema = _with_targets(schema, names, head)
    encoding = known or learn_encoding(
        schema, found, training.total_rows, task, preparation.first_rules
    )
    if not (known or preparation.first_rules):
        targets = head.summaries(head.encode(found.target.sample), baseline)
        encoding = with_periods(with_ranks(encoding, found, task), found, targets)
    (shared,) = scheduler.keep([constant("encoding", (encoding, head, weighting))])

    def encoded(rows: Partitions) -> Partitions:
        values = encoding.width
        if encoding.sparse:  # Each value then has its column's number beside it.
            values = 2 * (encoding.dense_width + encoding.sparse_entries)
        row_bytes = 4 * (values + head.encoded_width + 2)
        return replace(rows.map("encode", _encode, shared), row_bytes=row_bytes)

    # The loop shuffles within a partition, so only differences between them matter.
    is_ordered = found.is_ordered(len(data), preparation.first_rules)
    shuffle = len(data) > 1 and preparation.filled(shuffle=is_ordered).shuffle
    training = encoded(training)
    if shuffle and will_train:
        announce("shuffle")
        training = shuffled(training, scheduler, preparation.seed, found.sparse_bytes)
    decided = replace(
        preparation, shuffle=shuffle, encoding=encoding, head=head, weighting=weighting
    )
    held_out = held_out and encoded(held_out)
    return Prepared(training, held_out, encoding, head, baseline, given is None, decided)


def _survey(
    scheduler: Scheduler,
    surveyed: Delayed,
    data: Partitions,
    given: Partitions | None,
    split: Split,
    preparation: Preparation,
) -> tuple[Survey, Partitions | None, Preparation]:
    """Return a survey of the training rows, the held-out rows, and the fingerprints."""
    held_out = split.validation(data)
    # One graph, so one read: the survey, the digests, and the held-out rows of every partition.
    results = [surveyed]
    if preparation.fingerprints is not None:
        results += [fingerprint(rows) for rows in (data, given) if rows]
    gathered = held_out.parts if held_out and scheduler.has_room(held_out.nbytes) else []
    kept = scheduler.keep(results + gathered)
    found, *fingerprints = scheduler.stream(kept[: len(results)])
    if preparation.fingerprints is not None:
        check_same(preparation.fingerprints, fingerprints)
        preparation = replace(preparation, fingerprints=tuple(fingerprints))
    if held_out and gathered:
        held_out = replace(held_out, parts=kept[len(results) :])
    return found, held_out, preparation


def _with_targets(schema: Schema, names: list[str], head: Head) -> Schema:
    has_text = head.classes is not None and isinstance(head.classes[0], str)
    return schema.with_targets(names, CATEGORY if has_text else NUMBER)


def _encode(rows: Rows, decided: tuple[Encoding, Head, Weighting]) -> Rows:
    encoding, head, weighting = decided
    y, weight = head.encode(rows.y), rows.weight
    if weight is not None:
        y = without_weightless(y, weight)
    if weighting.by_class is not None:
        weight = weighting.by_class[y] * (1 if weight is None else weight)
    return Rows(encoding.encode(rows.x), y, None if weight is None else weight / weighting.mean)

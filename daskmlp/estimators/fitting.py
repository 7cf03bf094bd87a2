"""An estimator's fit: prepare the data, decide the job, train, and keep the model."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

from numpy.typing import ArrayLike

from daskmlp.data.inputs import Inputs
from daskmlp.data.preparation import Prepared, prepare
from daskmlp.estimators.jobs import job_for
from daskmlp.estimators.recipe import Recipe
from daskmlp.estimators.record import TrainingRecord
from daskmlp.estimators.settings import ClassifierSettings, Settings
from daskmlp.model.activations import activation_name, checked_activation
from daskmlp.model.heads.base import Task
from daskmlp.model.model import Model
from daskmlp.training.decisions import Decisions
from daskmlp.training.job import Job
from daskmlp.training.loop import train
from daskmlp.training.progress import Progress
from daskmlp.training.run import running
from daskmlp.training.snapshot import Snapshot


class Trained(NamedTuple):
    """A model, and the record of its training."""

    model: Model
    record: TrainingRecord


def fit(
    settings: Settings,
    inputs: Inputs,
    validation: Inputs | None,
    previous: Trained | None,
    keep: Callable[[Trained], None],
    incremental: bool = False,
    classes: ArrayLike | None = None,
) -> None:
    """Train a model and hand it to `keep`; after Ctrl-C, that of the last complete iteration.

    `previous` is what to carry on from, and the last two arguments are for ``partial_fit``.
    """
    with running(settings, inputs) as run:
        decisions, settings = run.resume(_first_decisions(settings, previous), settings)
        decisions = _with_choices(decisions, settings, previous, incremental)
        prepared = prepare(
            run.scheduler,
            inputs,
            _task(settings, incremental, classes),
            decisions.preparation,
            validation,
            announce=run.monitor.phase,
            will_train=not run.checkpoints.finished,
        )
        record = previous.record if previous else None
        job = job_for(prepared, settings, decisions, run, record, incremental)
        progress = train(job, run)
        keep(_trained(prepared, job, progress, previous))


def _first_decisions(settings: Settings, previous: Trained | None) -> Decisions:
    kind = "MLPClassifier" if isinstance(settings, ClassifierSettings) else "MLPRegressor"
    if previous is None:
        return Decisions.of(kind, settings, None, _seed(settings, 0))
    hidden = previous.model.network.architecture.layers[:-1]
    if hidden and hidden[0].activation != checked_activation(settings.activation):
        raise ValueError(
            f"Cannot carry on from the activation {activation_name(hidden[0].activation)!r} with "
            f"{activation_name(settings.activation)!r}. Fit anew."
        )
    seed = _seed(settings, len(previous.record.history))
    return Decisions.of(kind, settings, previous.model.network.parameters, seed)


def _seed(settings: Settings, iterations_before: int) -> int:
    """Return a fit's seed. One that carries on from another must not repeat its batches."""
    if settings.random_state is None:
        return secrets.randbits(32)
    if isinstance(settings.random_state, int | Integral):
        return int(settings.random_state) + (iterations_before << 32)
    return int.from_bytes(settings.random_state.bytes(4))


def _with_choices(
    decisions: Decisions, settings: Settings, previous: Trained | None, incremental: bool
) -> Decisions:
    """Add what the settings and an earlier model decide, where a checkpoint has not."""
    preparation, fraction = decisions.preparation, settings.validation_fraction
    if incremental or (fraction == "auto" and not settings.early_stopping):
        fraction = 0.0
    if fraction != "auto":
        preparation = preparation.filled(held_out=float(fraction))
    if settings.shuffle != "auto":
        preparation = preparation.filled(shuffle=bool(settings.shuffle))
    if previous:
        model = previous.model
        preparation = preparation.filled(encoding=model.encoding, head=model.head)
        decisions = replace(decisions, embedding=previous.record.embedding)
    return replace(decisions, preparation=preparation)


def _task(settings: Settings, incremental: bool, classes: ArrayLike | None) -> Task:
    """Return the task, which takes every setting that it has a field for."""
    given = {name: value for name, value in vars(settings).items() if hasattr(Task, name)}
    return Task(**given, classes=classes, open_ended=incremental)


def _trained(prepared: Prepared, job: Job, progress: Progress, previous: Trained | None) -> Trained:
    result = progress.result
    network = result.network(job.program.architecture)
    # A later fit carries on from the weights that count, and has a course of its own.
    states = (replace(s, parameters=s.result, mean=None, velocity=None) for s in result.states)
    snapshot = Snapshot(tuple(states), replace(result.blend, loss=None))
    history = previous.record.continued_by(progress.history) if previous else progress.history
    recipe, shuffled = Recipe(**job.decisions.recipe or {}), bool(prepared.preparation.shuffle)
    return Trained(
        Model(prepared.encoding, network, prepared.head, job.decisions.settings["kind"]),
        TrainingRecord(snapshot, job.decisions.embedding or [], recipe, history, shuffled),
    )

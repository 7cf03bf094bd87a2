"""From prepared data and an estimator's settings to a job for the one training loop."""

from __future__ import annotations

import math
from dataclasses import asdict, replace

from daskmlp.data.preparation import Prepared
from daskmlp.estimators import members, networks
from daskmlp.estimators import recipe as rules
from daskmlp.estimators.recipe import Recipe, Workload
from daskmlp.estimators.record import TrainingRecord
from daskmlp.estimators.settings import Settings, as_sizes
from daskmlp.model.blocks import Block
from daskmlp.training.decisions import Decisions
from daskmlp.training.job import Job, Stopping
from daskmlp.training.plan import Plan, Schedule
from daskmlp.training.program import Program, Rates
from daskmlp.training.run import Run
from daskmlp.training.updates import UpdatesStrategy

WARMUP = 0.06
# What a checkpoint of format 1 began with.
FIRST_WARMUP, FIRST_SMOOTHING = 0.1, 0.1
ROLLBACKS = 4
# With no schedule and no end in sight, `partial_fit` takes gentler settings.
INCREMENTAL = {
    "learning_rate_init": 1e-3,
    "weight_decay": 0.01,
    "dropout": 0,
    "outer_momentum": 0,
    "optimizer": "adamw",
    "members": 1,
}
# What a model that trains on cannot change.
KEPT = ("hidden_layer_sizes", "optimizer", "members")


def job_for(
    prepared: Prepared,
    settings: Settings,
    decisions: Decisions,
    run: Run,
    previous: TrainingRecord | None = None,
    incremental: bool = False,
) -> Job:
    """Decide all that is still open about a fit.

    Parameters
    ----------
    prepared : Prepared
        The data.
    settings : Settings
        What the user asked for.
    decisions : Decisions
        What is already decided. A resumed fit keeps it, whatever the cluster is like now.
    run : Run
        Where the job will run.
    previous : TrainingRecord, optional
        What to carry on from.
    incremental : bool
        Whether this is ``partial_fit``: one epoch at a constant rate.
    """
    head, seed = prepared.head, prepared.preparation.seed
    is_first = prepared.preparation.first_rules
    embedding = _embedding(prepared, settings, decisions, run)
    if decisions.recipe:
        recipe = Recipe(**decisions.recipe)
    else:
        recipe = _recipe(prepared, settings, embedding, run, previous, incremental)
    architecture = networks.architecture(
        prepared.encoding,
        embedding,
        recipe.hidden_layer_sizes,
        settings.activation,
        head,
        gated=recipe.optimizer == "muon",
    )
    tempered = members.tempered(recipe, prepared.training.total_rows)
    steers = not (incremental or is_first)
    optimizer = tempered[0][0]
    program = Program(
        architecture,
        head.loss,
        type(optimizer),
        drops=recipe.dropout > 0,
        smooths=is_first and head.classes is not None and head.width > 2,
        averages=steers,
        device=run.device.kind,
    ).identified(run.scheduler)
    program.check_size(run.scheduler, recipe.members)

    sizes = (recipe.replicas, recipe.batch_size, recipe.local_iterations)
    stops_early = settings.early_stopping and prepared.validation is not None
    epochs = (recipe.max_epochs, recipe.extra_epochs)
    # Rare rows of a table fade before each epoch, so the model is whole only at the end of one.
    fades = bool(architecture.tables) and sum(epochs) > 1
    plan = Plan.over(prepared.training.rows, *sizes, seed).for_epochs(*epochs, aligned=fades)
    if previous:
        start = previous.snapshot
    else:
        start = members.untrained(architecture, recipe.members, prepared.baseline, seed)
    warmup, smoothing = (FIRST_WARMUP, FIRST_SMOOTHING) if is_first else (WARMUP, 0)
    rates = (Rates.of(own, program.dtype, smoothing=smoothing, **rest) for own, rest in tempered)
    strides = len(plan.first_round) / plan.stride / rules.checks(recipe.max_epochs)
    return Job(
        data=prepared.training,
        target_width=head.encoded_width,
        program=program,
        strategy=UpdatesStrategy(optimizer, outer_momentum=recipe.outer_momentum),
        plan=plan,
        start=start,
        rates=tuple(rates),
        decisions=replace(
            decisions.with_code(program.own_code),
            preparation=prepared.preparation,
            recipe=asdict(recipe),
            embedding=[block.stored() for block in embedding],
        ),
        schedule=Schedule() if incremental else Schedule(warmup, decay=True),
        stopping=Stopping(settings.n_iter_no_change if stops_early else None, settings.tol),
        validation=prepared.validation,
        validate_every=plan.stride * math.ceil(strides),
        rollbacks=ROLLBACKS if settings.learning_rate_init == "auto" else 0,
        steers=steers,
        totals_count_validation=prepared.is_split,
    )


def _embedding(
    prepared: Prepared, settings: Settings, decisions: Decisions, run: Run
) -> tuple[Block, ...]:
    encoding, rows = prepared.encoding, prepared.training.total_rows
    if decisions.embedding is not None:
        return tuple(map(Block.restored, decisions.embedding))
    if prepared.preparation.first_rules:
        return networks.first_embedding(encoding, rows, settings.embeddings)
    return networks.embedding(
        encoding, rows, prepared.head.width, run.scheduler.resources.memory_limit
    )


def _recipe(
    prepared: Prepared,
    settings: Settings,
    embedding: tuple[Block, ...],
    run: Run,
    previous: TrainingRecord | None,
    incremental: bool,
) -> Recipe:
    given = {name: getattr(settings, name) for name in rules.SETTINGS}
    encoding, rows = prepared.encoding, prepared.training.total_rows
    if not isinstance(given["hidden_layer_sizes"], str):
        given["hidden_layer_sizes"] = tuple(as_sizes(given["hidden_layer_sizes"]))
    defaults: dict[str, object] = {
        "hidden_layer_sizes": networks.auto_layer_sizes(encoding, rows),
        "optimizer": "muon",
    }
    if incremental:
        defaults |= INCREMENTAL
        given |= {"max_epochs": 1, "extra_epochs": 0}
    if not settings.early_stopping or prepared.validation is None:
        given["extra_epochs"] = 0  # Nothing would tell whether the fit still gains.
    if previous:
        defaults |= {name: getattr(previous.recipe, name) for name in KEPT}
    given |= {name: value for name, value in defaults.items() if given[name] == "auto"}
    for name in KEPT if previous else ():
        if given[name] != defaults[name]:
            raise ValueError(
                f"Cannot carry on from {name}={defaults[name]!r} with {given[name]!r}. Fit anew."
            )
    layers = given["hidden_layer_sizes"]
    network = networks.architecture(encoding, embedding, layers, settings.activation, prepared.head)
    resources, device = run.scheduler.resources, run.device.kind
    work = Workload(
        rows=rows,
        inputs=network.embedded_width,
        parameters=network.n_parameters - network.n_table_values,
        slots=resources.workers if device == "gpu" else resources.threads,
        remote=resources.remote,
        device=device,
        layers=layers,
        optimizer=given["optimizer"],
        table_values=network.n_table_values,
        looked_up=sum(table.values_read for table in network.tables.values()),
    )
    return Recipe.choose(given, work)

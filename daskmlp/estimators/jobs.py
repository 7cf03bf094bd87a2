"""From prepared data and an estimator's settings to a job for the one training loop."""

from __future__ import annotations

import math
from dataclasses import asdict, replace

import numpy as np

from daskmlp.data.preparation import Prepared
from daskmlp.estimators import recipe as rules
from daskmlp.estimators.recipe import Recipe, Workload
from daskmlp.estimators.settings import Settings, as_sizes
from daskmlp.model.architecture import MLPArchitecture
from daskmlp.model.blocks import Block
from daskmlp.training.decisions import Decisions
from daskmlp.training.job import Job, Stopping
from daskmlp.training.optimizers import AdamW
from daskmlp.training.plan import INITIAL_WEIGHTS, Plan, Schedule, generator
from daskmlp.training.program import Program
from daskmlp.training.run import Run
from daskmlp.training.updates import State, UpdatesStrategy

WARMUP, BETA_2, SMOOTHING = 0.1, 0.95, 0.1
ROLLBACKS = 4
# With no schedule and no end in sight, `partial_fit` takes gentler settings.
INCREMENTAL = {"learning_rate_init": 1e-3, "weight_decay": 0.01, "dropout": 0, "outer_momentum": 0}


def job_for(
    prepared: Prepared,
    settings: Settings,
    decisions: Decisions,
    run: Run,
    start: State | None = None,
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
    start : State, optional
        The weights and optimizer state to carry on from.
    incremental : bool
        Whether this is ``partial_fit``: one epoch at a constant rate.
    """
    head, seed = prepared.head, prepared.preparation.seed
    architecture = _architecture(prepared, settings, decisions)
    if decisions.recipe:
        recipe = Recipe(**decisions.recipe)
    else:
        recipe = _recipe(prepared, settings, architecture, run, incremental)
    smooths = head.can_smooth and not incremental
    program = Program(
        architecture, head.loss, AdamW, recipe.dropout > 0, smooths, device=run.device.kind
    ).identified(run.scheduler)
    program.check_size(run.scheduler)
    beta_1 = 0.8 if recipe.outer_momentum else 0.9  # The two momenta add up.
    optimizer = AdamW(recipe.learning_rate_init, recipe.weight_decay, beta_1, BETA_2)
    sizes = (recipe.replicas, recipe.batch_size, recipe.local_iterations)
    plan = Plan.over(prepared.training.rows, *sizes, seed).for_epochs(recipe.max_epochs)
    if start is None:
        parameters = architecture.initial_parameters(generator(seed, INITIAL_WEIGHTS))
        start = State(parameters.astype(np.float32))
    stops_early = settings.early_stopping and prepared.validation is not None
    return Job(
        data=prepared.training,
        target_width=head.encoded_width,
        program=program,
        strategy=UpdatesStrategy(optimizer, outer_momentum=recipe.outer_momentum),
        plan=plan,
        start=replace(start, velocity=None),
        decisions=replace(
            decisions.with_code(program.own_code),
            preparation=prepared.preparation,
            recipe=asdict(recipe),
            embedding=architecture.stored()["embedding"],
        ),
        dropout=recipe.dropout,
        smoothing=SMOOTHING,
        schedule=Schedule() if incremental else Schedule(WARMUP, decay=True),
        stopping=Stopping(settings.n_iter_no_change if stops_early else None, settings.tol),
        validation=prepared.validation,
        validate_every=math.ceil(plan.iterations / rules.checks(recipe.max_epochs)),
        rollbacks=ROLLBACKS if settings.learning_rate_init == "auto" else 0,
    )


def with_layers(
    inputs: int, embedding: tuple[Block, ...], settings: Settings, outputs: int, activation: str
) -> MLPArchitecture:
    """Return the architecture that the settings give between an embedding and an output."""
    architecture = MLPArchitecture(inputs, embedding=embedding)
    for units in as_sizes(settings.hidden_layer_sizes):
        architecture = architecture.with_layer(units, settings.activation)
    return architecture.with_layer(outputs, activation)


def _architecture(prepared: Prepared, settings: Settings, decisions: Decisions) -> MLPArchitecture:
    encoding, head = prepared.encoding, prepared.head
    if decisions.embedding is None:
        embedding = rules.embedding(encoding, prepared.training.total_rows, settings.embeddings)
    else:
        embedding = tuple(map(Block.restored, decisions.embedding))
    return with_layers(encoding.width, embedding, settings, head.width, head.activation)


def _recipe(
    prepared: Prepared,
    settings: Settings,
    architecture: MLPArchitecture,
    run: Run,
    incremental: bool,
) -> Recipe:
    given = {name: getattr(settings, name) for name in rules.SETTINGS}
    if incremental:
        given |= {name: value for name, value in INCREMENTAL.items() if given[name] == "auto"}
        given["max_epochs"] = 1
    resources, device = run.scheduler.resources, run.device.kind
    work = Workload(
        rows=prepared.training.total_rows,
        inputs=architecture.embedded_width,
        parameters=architecture.n_parameters,
        slots=resources.workers if device == "gpu" else resources.threads,
        remote=resources.remote,
        device=device,
    )
    return Recipe.choose(given, work)

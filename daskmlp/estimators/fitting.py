"""From an estimator's settings and raw data to a job for the one training loop."""

from __future__ import annotations

import hashlib
import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier

from daskmlp.data.checks import digest, mean_weight
from daskmlp.data.columns import Schema
from daskmlp.data.features import Features
from daskmlp.data.graphs import constant
from daskmlp.data.partitions import Partitions, partition
from daskmlp.data.scheduler import Scheduler
from daskmlp.data.shuffle import shuffled
from daskmlp.data.split import Split
from daskmlp.data.survey import Survey, check_block, survey
from daskmlp.data.targets import Classes, in_order, target_names
from daskmlp.estimators import recipe as rules
from daskmlp.estimators.fitted import Fitted
from daskmlp.estimators.predictor import Predictor
from daskmlp.estimators.preparation import Preparation, prepare
from daskmlp.estimators.recipe import Recipe, Workload
from daskmlp.network.architecture import MLPArchitecture
from daskmlp.network.embedding import Embedding
from daskmlp.network.perceptron import MultilayerPerceptron
from daskmlp.training.checkpoints import Checkpoints
from daskmlp.training.devices import choose_device
from daskmlp.training.job import Job, Stopping
from daskmlp.training.learner import Learner
from daskmlp.training.loop import train
from daskmlp.training.monitor import Monitor
from daskmlp.training.optimizers import AdamW
from daskmlp.training.plan import INITIAL_WEIGHTS, Plan, Schedule, generator
from daskmlp.training.progress import Progress
from daskmlp.training.updates import State, UpdatesStrategy

if TYPE_CHECKING:
    from daskmlp.estimators.base import BaseMLP

WAVES, ONE_HOT_LIMIT, CATEGORY_WIDTH = 8, 16, 8
WARMUP, BETA_2, SMOOTHING = 0.1, 0.95, 0.1
ROLLBACKS = 4
# With no schedule and no end in sight, `partial_fit` takes gentler settings.
INCREMENTAL = {
    "learning_rate_init": 1e-3,
    "weight_decay": 0.01,
    "dropout": 0.0,
    "outer_momentum": 0.0,
}


@dataclass
class Fitting:
    """One call of ``fit`` or ``partial_fit``.

    Attributes
    ----------
    estimator : BaseMLP
        The settings. It is only read.
    previous : Fitted, optional
        The model to carry on from, with its preparation.
    incremental : bool
        Whether this is ``partial_fit``: one epoch at a constant rate, with nothing held out.
    classes : array-like, optional
        All labels, where the data may lack some.
    """

    estimator: BaseMLP
    scheduler: Scheduler
    checkpoints: Checkpoints
    monitor: Monitor
    previous: Fitted | None
    incremental: bool
    classes: Any

    def run(self, inputs: tuple[Any, Any, Any], validation_data: tuple | None) -> Fitted:
        """Survey the data, decide the job, and train."""
        estimator, scheduler = self.estimator, self.scheduler
        device = choose_device(estimator.device, scheduler)
        if self.checkpoints.enabled:
            start = (
                self.previous and hashlib.sha256(self.previous.state.parameters.data).hexdigest()
            )
            self.checkpoints.claim(**estimator._decisive_settings(), starting__model=start)
        seed = estimator._seed(len(self.previous.history) if self.previous else 0)
        self._seed = self.checkpoints.choices.setdefault("seed", seed)

        self.monitor.phase("statistics")
        schema = self.previous.predictor.features.schema if self.previous else Schema.of(inputs[0])
        self._names = (
            self.previous.predictor.target_names if self.previous else target_names(inputs[1])
        )
        training, validation, found = self._survey(schema, inputs, validation_data)
        preparation = self._preparation(schema, found, training.total_rows)
        self._features, self._target = preparation.features, preparation.target
        (shared,) = scheduler.keep([constant("preparation", preparation)])
        training = self._in_mixed_order(training.map("prepare", prepare, shared), found)
        validation = validation and validation.map("prepare", prepare, shared)

        self._job = self._decide(training, validation, device.kind)
        return self.result(train(self._job, scheduler, device, self.checkpoints, self.monitor))

    def result(self, progress: Progress) -> Fitted:
        """Return the model as of some progress."""
        network = MultilayerPerceptron(self._job.learner.architecture, progress.result.parameters)
        predictor = Predictor(self._features, network, self._target, self._names)
        history = (
            self.previous.continued_by(progress.history) if self.previous else progress.history
        )
        return Fitted(predictor, progress.result, self._recipe, history, self._shuffled)

    def _survey(
        self, schema: Schema, inputs: tuple, validation_data: tuple | None
    ) -> tuple[Partitions, Partitions | None, Survey]:
        """Split off the validation rows and survey the rest, in one pass."""
        scheduler, classify = self.scheduler, is_classifier(self.estimator)
        data = partition(scheduler, *inputs, min_rows=256)
        split = Split(0.0 if validation_data else self._validation_fraction(data), self._seed)
        validation, identity = split.validation(data), {"data": data}
        if validation_data:
            schema.check(validation_data[0], type(self.estimator).__name__)
            X, y, *weight = validation_data
            given = identity["validation__data"] = partition(
                scheduler, X, in_order(y, self._names), *weight
            )
            validation = given.checked(partial(check_block, schema=schema, classify=classify))
        digests = [digest(part) for part in identity.values()] if self.checkpoints.enabled else []
        # Held-out rows come from every partition, so they are gathered now, once.
        gather = validation.blocks if validation and not validation_data else []
        if validation and not scheduler.has_room(validation.nbytes):
            gather = []
        found, *kept = scheduler.keep([survey(data, split, schema, classify), *digests, *gather])
        found, *hashes = scheduler.stream([found, *kept[: len(digests)]])
        if hashes:
            self.checkpoints.claim(
                **{"validation__data": None} | dict(zip(identity, hashes, strict=True))
            )
        if validation and gather:
            validation = replace(validation, blocks=kept[len(digests) :])
        return split.training(data), validation, found

    def _validation_fraction(self, data: Partitions) -> float:
        given = self.estimator.validation_fraction
        if self.incremental or (given == "auto" and not self.estimator.early_stopping):
            return 0.0
        automatic = rules.auto_validation_fraction(data.total_rows, data.row_bytes)
        return self.checkpoints.choices.setdefault(
            "held out", automatic if given == "auto" else float(given)
        )

    def _preparation(self, schema: Schema, found: Survey, rows: int) -> Preparation:
        estimator = self.estimator
        if self.previous:
            features, target = self.previous.predictor.features, self.previous.predictor.target
        else:
            features = Features.learn(schema, found, estimator.preprocess, self.incremental)
            target = estimator._learn_target(found.target, self.classes, self.incremental)
        class_weights, total = estimator._class_weights(target, found.target) or (
            None,
            found.weight,
        )
        return Preparation(features, target, class_weights, mean_weight(total, rows))

    def _in_mixed_order(self, data: Partitions, found: Survey) -> Partitions:
        """Shuffle rows between the partitions if those differ; the loop shuffles within them."""
        wanted = (
            found.is_ordered(len(data))
            if self.estimator.shuffle == "auto"
            else self.estimator.shuffle
        )
        self._shuffled = bool(wanted) and len(data) > 1
        data = replace(data, row_bytes=4 * (self._features.width + self._target.width + 2))
        finished = self.checkpoints.progress and self.checkpoints.progress.finished
        if not self._shuffled or finished:
            return data
        self.monitor.phase("shuffle")
        return shuffled(data, self.scheduler, self._seed, found.sparse_bytes)

    def _decide(self, data: Partitions, validation: Partitions | None, device: str) -> Job:
        estimator, resources = self.estimator, self.scheduler.resources
        architecture = self._architecture(data.total_rows)
        slots = resources.workers if device == "gpu" else resources.threads
        inputs = architecture.embedding.width(architecture.n_inputs)
        size = (data.total_rows, inputs, architecture.n_parameters)
        given = {name: getattr(estimator, name) for name in rules.SETTINGS}
        if self.incremental:
            given |= {n: value for n, value in INCREMENTAL.items() if given[n] == "auto"}
            given["max_epochs"] = 1
        chosen = Recipe.choose(given, Workload(*size, slots, resources.remote, device))
        # A resumed fit keeps its first choices, whatever the cluster is like now.
        recipe = self._recipe = Recipe(
            **self.checkpoints.choices.setdefault("recipe", asdict(chosen))
        )

        beta_1 = 0.8 if recipe.outer_momentum else 0.9  # The two momenta add up.
        optimizer = AdamW(recipe.learning_rate_init, recipe.weight_decay, beta_1, BETA_2)
        many_classes = isinstance(self._target, Classes) and self._target.width > 2
        smoothing = SMOOTHING if many_classes and not self.incremental else 0.0
        loss = estimator._loss(self._target)
        learner = Learner(architecture, loss, optimizer, recipe.dropout, smoothing, device=device)
        learner = learner.identified(self.scheduler)
        self.checkpoints.claim(
            code__of__your__own__functions=learner.has_own_code and learner.fingerprint
        )
        plan = Plan.over(
            data.rows, recipe.replicas, recipe.batch_size, recipe.local_iterations, self._seed
        )
        plan = plan.for_epochs(recipe.max_epochs)
        if self.previous:
            start = replace(self.previous.state, velocity=None)
        else:
            rng = generator(self._seed, INITIAL_WEIGHTS)
            start = State(architecture.initial_parameters(rng).astype(np.float32))
        stops_early = estimator.early_stopping and validation is not None
        return Job(
            data,
            learner,
            UpdatesStrategy(optimizer, outer_momentum=recipe.outer_momentum),
            plan,
            start,
            Schedule() if self.incremental else Schedule(WARMUP, decay=True),
            Stopping(estimator.n_iter_no_change if stops_early else None, estimator.tol),
            validation,
            validate_every=math.ceil(plan.iterations / rules.checks(recipe.max_epochs)),
            rollbacks=ROLLBACKS if estimator.learning_rate_init == "auto" else 0,
        )

    def _architecture(self, rows: int) -> MLPArchitecture:
        estimator, features = self.estimator, self._features
        if self.previous:
            embedding = self.previous.predictor.network.architecture.embedding
        else:
            numbers, periodic = len(features.centre), estimator.embeddings
            if periodic == "auto":
                periodic = estimator.preprocess and rules.auto_embeddings(rows, numbers)
            sizes = [len(vocabulary) for vocabulary in features.vocabularies]
            categories = tuple((n, CATEGORY_WIDTH if n > ONE_HOT_LIMIT else 0) for n in sizes)
            embedding = Embedding(*((numbers, WAVES) if periodic else (0, 0)), categories)
        architecture = MLPArchitecture(features.width, embedding=embedding)
        for units in np.ravel(estimator.hidden_layer_sizes).tolist():
            architecture = architecture.with_layer(units, estimator.activation)
        architecture = architecture.with_layer(self._target.width, estimator._output(self._target))
        if self.previous and architecture != (was := self.previous.predictor.network.architecture):
            raise ValueError(f"Cannot carry on from {was} with {architecture}. Fit anew instead.")
        return architecture

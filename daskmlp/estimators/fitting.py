"""From an estimator's settings and its prepared data to a job for the one training loop."""

from __future__ import annotations

import hashlib
import math
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from daskmlp.data.scheduler import Scheduler
from daskmlp.data.targets import Classes
from daskmlp.estimators import recipe as rules
from daskmlp.estimators.fitted import Fitted
from daskmlp.estimators.predictor import Predictor
from daskmlp.estimators.preparation import Prepared, prepare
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
INCREMENTAL = {"learning_rate_init": 1e-3, "weight_decay": 0.01, "dropout": 0, "outer_momentum": 0}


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
    seed : int
        Fixes every random choice; a checkpoint's, if there is one.
    """

    estimator: BaseMLP
    scheduler: Scheduler
    checkpoints: Checkpoints
    monitor: Monitor
    previous: Fitted | None
    incremental: bool
    classes: Any
    seed: int = field(init=False)

    def __post_init__(self) -> None:
        before = self.previous
        if self.checkpoints.enabled:
            start = before and hashlib.sha256(before.state.parameters.data).hexdigest()
            self.checkpoints.claim(**self.estimator._decisive_settings(), starting__model=start)
        seed = self.estimator._seed(len(before.history) if before else 0)
        self.seed = self.checkpoints.choices.setdefault("seed", seed)

    def run(self, inputs: tuple[Any, Any, Any], validation_data: tuple | None) -> Fitted:
        """Prepare the data, choose the recipe, and train."""
        device = choose_device(self.estimator.device, self.scheduler)
        data = prepare(self, inputs, validation_data)
        architecture = self._architecture(data)
        recipe = self._recipe(data, architecture, device.kind)
        job = self._job(data, self._learner(data, architecture, recipe, device.kind), recipe)
        self._decided = data, architecture, recipe
        return self.result(train(job, self.scheduler, device, self.checkpoints, self.monitor))

    def result(self, progress: Progress) -> Fitted:
        """Return the model as of some progress of `run`."""
        data, architecture, recipe = self._decided
        network = MultilayerPerceptron(architecture, progress.result.parameters)
        features, target = data.encoding.features, data.encoding.target
        history = progress.history
        if self.previous:
            history = self.previous.continued_by(history)
        predictor = Predictor(features, network, target, data.target_names)
        return Fitted(predictor, progress.result, recipe, history, data.shuffled)

    def _architecture(self, data: Prepared) -> MLPArchitecture:
        estimator, target = self.estimator, data.encoding.target
        before = self.previous and self.previous.predictor.network.architecture
        embedding = before.embedding if before else self._embedding(data)
        architecture = MLPArchitecture(data.encoding.features.width, embedding=embedding)
        for units in np.ravel(estimator.hidden_layer_sizes).tolist():
            architecture = architecture.with_layer(units, estimator.activation)
        architecture = architecture.with_layer(target.width, estimator._output(target))
        if before and architecture != before:
            raise ValueError(f"Cannot carry on from {before} with {architecture}. Fit anew.")
        return architecture

    def _embedding(self, data: Prepared) -> Embedding:
        features, periodic = data.encoding.features, self.estimator.embeddings
        numbers = len(features.centre)
        if periodic == "auto":
            periodic = features.enabled and rules.auto_embeddings(data.training.total_rows, numbers)
        sizes = map(len, features.vocabularies)
        categories = tuple((n, CATEGORY_WIDTH if n > ONE_HOT_LIMIT else 0) for n in sizes)
        return Embedding(numbers, WAVES, categories) if periodic else Embedding(0, 0, categories)

    def _recipe(self, data: Prepared, architecture: MLPArchitecture, device: str) -> Recipe:
        given = {name: getattr(self.estimator, name) for name in rules.SETTINGS}
        if self.incremental:
            given |= {name: value for name, value in INCREMENTAL.items() if given[name] == "auto"}
            given["max_epochs"] = 1
        resources = self.scheduler.resources
        work = Workload(
            rows=data.training.total_rows,
            inputs=architecture.embedding.width(architecture.n_inputs),
            parameters=architecture.n_parameters,
            slots=resources.workers if device == "gpu" else resources.threads,
            remote=resources.remote,
            device=device,
        )
        # A resumed fit keeps its first choices, whatever the cluster is like now.
        chosen = asdict(Recipe.choose(given, work))
        return Recipe(**self.checkpoints.choices.setdefault("recipe", chosen))

    def _learner(
        self, data: Prepared, architecture: MLPArchitecture, recipe: Recipe, device: str
    ) -> Learner:
        target = data.encoding.target
        beta_1 = 0.8 if recipe.outer_momentum else 0.9  # The two momenta add up.
        many_classes = isinstance(target, Classes) and target.width > 2
        learner = Learner(
            architecture,
            self.estimator._loss(target),
            AdamW(recipe.learning_rate_init, recipe.weight_decay, beta_1, BETA_2),
            recipe.dropout,
            smoothing=SMOOTHING if many_classes and not self.incremental else 0.0,
            device=device,
        ).identified(self.scheduler)
        own_code = learner.has_own_code and learner.fingerprint
        self.checkpoints.claim(code__of__your__own__functions=own_code)
        return learner

    def _job(self, data: Prepared, learner: Learner, recipe: Recipe) -> Job:
        estimator, sizes = self.estimator, (recipe.batch_size, recipe.local_iterations)
        plan = Plan.over(data.training.rows, recipe.replicas, *sizes, self.seed)
        plan = plan.for_epochs(recipe.max_epochs)
        if self.previous:
            start = replace(self.previous.state, velocity=None)
        else:
            rng = generator(self.seed, INITIAL_WEIGHTS)
            start = State(learner.architecture.initial_parameters(rng).astype(np.float32))
        stops_early = estimator.early_stopping and data.validation is not None
        return Job(
            data.training,
            learner,
            UpdatesStrategy(learner.optimizer, outer_momentum=recipe.outer_momentum),
            plan,
            start,
            Schedule() if self.incremental else Schedule(WARMUP, decay=True),
            Stopping(estimator.n_iter_no_change if stops_early else None, estimator.tol),
            data.validation,
            validate_every=math.ceil(plan.iterations / rules.checks(recipe.max_epochs)),
            rollbacks=ROLLBACKS if estimator.learning_rate_init == "auto" else 0,
        )

"""`MLPTrainer`: Ignite's level, where the user decides everything."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from daskmlp.data.checks import digest
from daskmlp.data.chunks import is_lazy, unwrap
from daskmlp.data.partitions import NoRowsError, partition
from daskmlp.data.scheduler import Scheduler, active_scheduler
from daskmlp.network.architecture import INITIALIZERS, MLPArchitecture
from daskmlp.network.losses import Loss, checked_loss
from daskmlp.network.perceptron import MultilayerPerceptron, checked_dtype
from daskmlp.network.storage import PathLike
from daskmlp.training.arguments import check_choice, check_count, check_number
from daskmlp.training.checkpoints import Checkpoints
from daskmlp.training.devices import DEVICES, choose_device
from daskmlp.training.job import Job, Stopping
from daskmlp.training.learner import Learner
from daskmlp.training.loop import train
from daskmlp.training.monitor import Callback, Monitor
from daskmlp.training.optimizers import SGD
from daskmlp.training.plan import INITIAL_WEIGHTS, Plan, generator
from daskmlp.training.progress import Progress, Record
from daskmlp.training.raw_data import for_network
from daskmlp.training.updates import State, UpdatesStrategy


@dataclass
class MLPTrainer:
    """Trains a perceptron by local steps on partitions, combined in every global iteration.

    It runs on the active ``distributed.Client``, or on threads if there is none. Nothing is
    done to the data: scale it and shuffle it yourself, or use the estimators.

    Parameters
    ----------
    architecture : MLPArchitecture
        The network.
    loss : str or callable
        ``"mse"``, ``"l2"``, ``"l1"``, ``"log"``, ``"hinge"``, ``"huber"``, ``"cross_entropy"``,
        ``"poisson"``, or a ``jax.numpy`` function of (prediction, target), each of shape
        (n_rows, n_outputs).
    update_strategy : optimizer or UpdatesStrategy
        One of our optimizers or Optax's; an `UpdatesStrategy` also says how updates combine.
    max_iterations : int
        Local steps that each replica takes in all.
    batch_size : int
        The most rows in a step.
    local_iterations : int
        Local steps in a global iteration.
    seed : int, optional
        Fixes the first weights and the order of rows.
    replicas : "all" or int
        How many partitions train at once. ``"all"`` gives each row chunk its own replica; a
        number gives each replica an equal share of the rows, a partition at a time.
    initializer : {"scaled", "uniform"}
        First weights scaled by a layer's inputs, or Ignite's, uniform on [-1, 1).
    dtype : {"float32", "float64"}
        The precision of training and of the model.
    device : {"auto", "cpu", "gpu"}
        ``"auto"`` takes the GPU if every worker has one.
    tolerance : float, optional
        Stop once the loss has not fallen by this much for `patience` global iterations.
    patience : int
        See `tolerance`.
    target_loss : float, optional
        Stop once the loss is at or below this.
    time_limit : float, optional
        Stop after the global iteration in which this many seconds have passed.
    checkpoint : path or URL, optional
        A folder to write checkpoints to, and to resume from.
    checkpoint_interval : float
        Seconds between checkpoints.
    callbacks : callable or list of callable, optional
        Each gets a `Report` after every global iteration, and may return True to stop.
    verbose : bool or "auto"
        Show progress; ``"auto"`` does so in a notebook or terminal.

    Attributes
    ----------
    history_ : list of dict
        The last fit's loss, step, epoch and time after each global iteration.
    model_ : MultilayerPerceptron
        The last fit's model. After Ctrl-C, that of the last complete global iteration.
    """

    architecture: MLPArchitecture
    loss: Loss = "mse"
    update_strategy: Any = field(default_factory=SGD)
    max_iterations: int = 1000
    batch_size: int = 128
    local_iterations: int = 50
    seed: int | None = None
    _: KW_ONLY
    replicas: int | str = "all"
    initializer: str = "scaled"
    dtype: Any = "float32"
    device: str = "auto"
    tolerance: float | None = None
    patience: int = 10
    target_loss: float | None = None
    time_limit: float | None = None
    checkpoint: PathLike | None = None
    checkpoint_interval: float = 30.0
    callbacks: Callback | Iterable[Callback] | None = None
    verbose: bool | str = "auto"

    def __post_init__(self) -> None:
        self._check_arguments()
        self.history_: list[Record] = []

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> MultilayerPerceptron:
        """Train a new model.

        Parameters
        ----------
        X : Dask, Zarr or NumPy array of shape (n_rows, ...)
            Rows of `n_inputs` values. Its row chunks are the partitions.
        y : array of shape (n_rows, n_outputs) or (n_rows,)
            Targets. With several outputs, a vector holds class numbers from 0.
        sample_weight : array of shape (n_rows,), optional
            Each row's influence, relative to the others.

        Returns
        -------
        MultilayerPerceptron
        """
        return self._run(None, (X, y, sample_weight))

    def update(
        self, model: MultilayerPerceptron, X: Any, y: Any, sample_weight: Any = None
    ) -> MultilayerPerceptron:
        """Train on from `model`, with a new optimizer state; otherwise as `fit`.

        Returns a new model and leaves `model` unchanged. With no rows, returns `model`.
        """
        if not isinstance(model, MultilayerPerceptron):
            raise TypeError(
                f"update needs a MultilayerPerceptron first, not {type(model).__name__}."
            )
        if model.architecture != self.architecture:
            raise ValueError(
                f"The model has {model.architecture}, but the trainer has {self.architecture}. "
                "Make the trainer from model.architecture."
            )
        try:
            return self._run(model, (X, y, sample_weight))
        except NoRowsError:
            return model

    def _run(
        self, model: MultilayerPerceptron | None, inputs: tuple[Any, Any, Any]
    ) -> MultilayerPerceptron:
        learner = self._check_arguments()
        if inputs[1] is None:
            raise ValueError("Training needs targets, but y is None.")
        checkpoints = Checkpoints(self.checkpoint, self.checkpoint_interval)
        with Monitor(self.callbacks, self.verbose, self.time_limit) as monitor:
            try:
                with active_scheduler(inputs, monitor.waiting) as scheduler:
                    device = choose_device(self.device, scheduler)
                    learner = replace(learner, device=device.kind).identified(scheduler)
                    job = self._job(scheduler, learner, model, inputs, checkpoints)
                    return self._keep(train(job, scheduler, device, checkpoints, monitor))
            except KeyboardInterrupt:
                if monitor.latest is not None:
                    self._keep(monitor.latest)
                raise

    def _job(
        self,
        scheduler: Scheduler,
        learner: Learner,
        model: MultilayerPerceptron | None,
        inputs: tuple[Any, Any, Any],
        checkpoints: Checkpoints,
    ) -> Job:
        each_chunk = self.replicas == "all"
        X = unwrap(inputs[0], merge=not each_chunk)
        data = partition(scheduler, X, *inputs[1:], resize=not each_chunk, min_rows=self.batch_size)
        if checkpoints.enabled:
            checkpoints.claim(**self._settings(learner, model))
            checkpoints.claim(data=scheduler.compute(digest(data)))
        fresh_seed = secrets.randbits(32) if self.seed is None else self.seed
        seed = checkpoints.choices.setdefault("seed", fresh_seed)
        # An array in memory is one chunk, even if it is large enough to travel in several.
        replicas = 1 if each_chunk and not is_lazy(X) else self.replicas
        plan = Plan.over(data.rows, replicas, self.batch_size, self.local_iterations, seed)
        if model is None:
            rng = generator(seed, INITIAL_WEIGHTS)
            parameters = self.architecture.initial_parameters(rng, self.initializer)
        else:
            parameters = model.parameters
        patience = None if self.tolerance is None else self.patience
        return Job(
            for_network(data, learner, scheduler),
            learner,
            self._strategy(),
            replace(plan, steps=self.max_iterations),
            State(parameters.astype(learner.dtype)),
            stopping=Stopping(patience, self.tolerance or 0, self.target_loss),
        )

    def _keep(self, progress: Progress) -> MultilayerPerceptron:
        self.history_ = progress.history
        self.model_ = MultilayerPerceptron(
            self.architecture, progress.result.parameters, self.dtype
        )
        return self.model_

    def _strategy(self) -> UpdatesStrategy:
        given = self.update_strategy
        return given if isinstance(given, UpdatesStrategy) else UpdatesStrategy(given)

    def _settings(self, learner: Learner, model: MultilayerPerceptron | None) -> dict[str, Any]:
        """Return what decides the outcome, for a checkpoint to be known by."""
        names = ["max_iterations", "batch_size", "local_iterations", "seed", "replicas"]
        names += ["initializer", "tolerance", "patience", "target_loss"]
        return {
            "kind": "MLPTrainer",
            **{name: getattr(self, name) for name in names},
            **learner.settings(),
            **{
                name: value for name, value in vars(self._strategy()).items() if name != "optimizer"
            },
            "starting__model": model and hashlib.sha256(model.parameters.data).hexdigest(),
        }

    def _check_arguments(self) -> Learner:
        if not isinstance(self.architecture, MLPArchitecture):
            raise TypeError(f"architecture must be an MLPArchitecture, not {self.architecture!r}.")
        for name in ("max_iterations", "batch_size", "local_iterations", "patience"):
            check_count(name, getattr(self, name))
        check_count("seed", self.seed, None, least=0)
        check_count("replicas", self.replicas, "all")
        for name in ("tolerance", "target_loss", "time_limit"):
            check_number(name, getattr(self, name), None)
        check_number("checkpoint_interval", self.checkpoint_interval)
        check_choice("initializer", self.initializer, INITIALIZERS)
        check_choice("device", self.device, DEVICES)
        loss, dtype = checked_loss(self.loss), checked_dtype(self.dtype).name
        return Learner(self.architecture, loss, self._strategy().optimizer, dtype=dtype)

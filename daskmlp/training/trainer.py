"""`MLPTrainer`: Ignite's level, where the user decides everything."""

from __future__ import annotations

import secrets
from dataclasses import KW_ONLY, MISSING, dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

from numpy.typing import DTypeLike

from daskmlp.data.fingerprints import check_same, fingerprint
from daskmlp.data.inputs import Inputs, NoRowsError
from daskmlp.data.partitions import Partitions, partition
from daskmlp.model.architecture import INITIALIZERS, MLPArchitecture
from daskmlp.model.losses import Loss, checked_loss
from daskmlp.model.perceptron import MultilayerPerceptron, checked_dtype
from daskmlp.model.storage import Stored
from daskmlp.model.tables import Data, is_lazy
from daskmlp.training.decisions import Decisions
from daskmlp.training.job import Job, Stopping
from daskmlp.training.loop import train
from daskmlp.training.optimizers import SGD, Optimizer
from daskmlp.training.plan import INITIAL_WEIGHTS, Plan, generator
from daskmlp.training.program import Program, Rates, is_own
from daskmlp.training.progress import Record
from daskmlp.training.raw_data import for_network
from daskmlp.training.run import Run, running
from daskmlp.training.settings import (
    Circumstances,
    Values,
    check_settings,
    choice,
    count,
    documented,
    number,
    setting,
)
from daskmlp.training.snapshot import Snapshot
from daskmlp.training.updates import State, UpdatesStrategy

if TYPE_CHECKING:
    import optax

    Strategy: TypeAlias = UpdatesStrategy | Optimizer | optax.GradientTransformation


def _as_strategy(given: Strategy) -> UpdatesStrategy:
    return given if isinstance(given, UpdatesStrategy) else UpdatesStrategy(given)


def _describe_strategy(given: Strategy) -> Stored:
    strategy = _as_strategy(given)
    is_ours = isinstance(strategy.optimizer, Optimizer)
    return vars(strategy) | {"optimizer": repr(strategy.optimizer) if is_ours else "Optax's"}


def _check_architecture(name: str, value: object) -> None:
    if not isinstance(value, MLPArchitecture):
        raise TypeError(f"{name} must be an MLPArchitecture, not {value!r}.")
    if value.tables:
        raise ValueError(
            f"{name} has an estimator's tables of ids or sparse columns, which only it can train. "
            "Use its warm_start."
        )


@dataclass
class TrainerSettings(Circumstances):
    """The arguments of `MLPTrainer`."""

    architecture: MLPArchitecture = setting(
        MISSING, Values("MLPArchitecture", _check_architecture, store=repr), "The network."
    )
    loss: Loss = setting(
        "mse",
        Values("str or callable", store=lambda f: "your own" if is_own(f) else checked_loss(f)),
        """``"mse"``, ``"l2"``, ``"l1"``, ``"log"``, ``"hinge"``, ``"huber"``, ``"cross_entropy"``,
        ``"poisson"``, or a ``jax.numpy`` function of (prediction, target), each of shape
        (n_rows, n_outputs).""",
    )
    update_strategy: Strategy = setting(
        SGD(),
        Values("optimizer or UpdatesStrategy", store=_describe_strategy),
        "One of our optimizers or Optax's; an `UpdatesStrategy` also says how updates combine.",
    )
    max_iterations: int = setting(1000, count(), "Local steps that each replica takes in all.")
    batch_size: int = setting(128, count(), "The most rows in a step.")
    local_iterations: int = setting(50, count(), "Local steps in a global iteration.")
    seed: int | None = setting(
        None, count(None, least=0), "Fixes the first weights and the order of rows."
    )
    _: KW_ONLY
    replicas: int | str = setting(
        "all",
        count("all"),
        """How many partitions train at once. ``"all"`` gives each row chunk its own replica; a
        number gives each replica an equal share of the rows, a partition at a time.""",
    )
    initializer: str = setting(
        "scaled",
        choice(*INITIALIZERS),
        "First weights scaled by a layer's inputs, or Ignite's, uniform on [-1, 1).",
    )
    dtype: DTypeLike = setting(
        "float32",
        Values('{"float32", "float64"}', store=lambda dtype: checked_dtype(dtype).name),
        "The precision of training and of the model.",
    )
    tolerance: float | None = setting(
        None,
        number(None),
        "Stop once the loss has not fallen by this much for `patience` global iterations.",
    )
    patience: int = setting(10, count(), "See `tolerance`.")
    target_loss: float | None = setting(
        None, number(None), "Stop once the loss is at or below this."
    )


@dataclass
class MLPTrainer(TrainerSettings):  # noqa: D101
    __doc__ = f"""Trains a perceptron by local steps on partitions, which are then combined.

    It runs on the active ``distributed.Client``, or on threads if there is none. Nothing is
    done to the data: scale it and shuffle it yourself, or use the estimators.

    Parameters
    ----------
    {documented(TrainerSettings)}

    Attributes
    ----------
    history_ : list of dict
        The last fit's loss, step, epoch and time after each global iteration.
    model_ : MultilayerPerceptron
        The last fit's model. After Ctrl-C, that of the last complete global iteration.
    """

    def __post_init__(self) -> None:
        _program(self)  # Refuses bad arguments now, and not only in a fit.
        self.history_: list[Record] = []

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> MultilayerPerceptron:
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
        return self._train(None, Inputs(X, y, sample_weight))

    def update(
        self, model: MultilayerPerceptron, X: Data, y: Data, sample_weight: Data = None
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
            return self._train(model, Inputs(X, y, sample_weight))
        except NoRowsError:
            return model

    def _train(self, start: MultilayerPerceptron | None, inputs: Inputs) -> MultilayerPerceptron:
        _program(self)
        if inputs.y is None:
            raise ValueError("Training needs targets, but y is None.")
        inputs = inputs.unwrapped(merge=self.replicas != "all")
        seed = secrets.randbits(32) if self.seed is None else self.seed
        fresh = Decisions.of("MLPTrainer", self, start.parameters if start else None, seed)
        with running(self, inputs) as run:
            decisions, settings = run.resume(fresh, self)
            data, decisions = _partitions(run, inputs, settings, decisions)
            progress = train(_job(run, data, inputs, settings, decisions, start), run)
            self.history_, (state,) = progress.history, progress.result.states
            self.model_ = MultilayerPerceptron(self.architecture, state.parameters, settings.dtype)
        return self.model_


def _program(settings: TrainerSettings) -> Program:
    check_settings(settings)
    optimizer = _as_strategy(settings.update_strategy).compiled_optimizer
    dtype = checked_dtype(settings.dtype).name
    return Program(settings.architecture, checked_loss(settings.loss), optimizer, dtype=dtype)


def _partitions(
    run: Run, inputs: Inputs, settings: TrainerSettings, decisions: Decisions
) -> tuple[Partitions, Decisions]:
    """Cut up the rows, and for a checkpoint record which they are."""
    earlier = decisions.preparation.fingerprints
    layout, resize = earlier[0] if earlier else None, settings.replicas != "all"
    data = partition(run.scheduler, inputs, layout, resize=resize, min_rows=settings.batch_size)
    if earlier is None:
        return data, decisions
    found = (run.scheduler.compute(fingerprint(data)),)
    check_same(earlier, found)
    return data, replace(decisions, preparation=replace(decisions.preparation, fingerprints=found))


def _job(
    run: Run,
    data: Partitions,
    inputs: Inputs,
    settings: TrainerSettings,
    decisions: Decisions,
    start: MultilayerPerceptron | None,
) -> Job:
    program = replace(_program(settings), device=run.device.kind).identified(run.scheduler)
    program.check_size(run.scheduler)
    architecture, seed = settings.architecture, decisions.preparation.seed
    # An array in memory is one chunk, even if it is large enough to travel in several.
    replicas = 1 if settings.replicas == "all" and not is_lazy(inputs.X) else settings.replicas
    plan = Plan.over(data.rows, replicas, settings.batch_size, settings.local_iterations, seed)
    if start is None:
        rng = generator(seed, INITIAL_WEIGHTS)
        parameters = architecture.initial_parameters(rng, settings.initializer)
    else:
        parameters = start.parameters
    strategy = _as_strategy(settings.update_strategy)
    patience = None if settings.tolerance is None else settings.patience
    return Job(
        data=for_network(data, program, run.scheduler),
        target_width=1 if inputs.y.ndim == 1 else architecture.n_outputs,
        program=program,
        strategy=strategy,
        plan=replace(plan, steps=settings.max_iterations),
        start=Snapshot((State(parameters.astype(program.dtype)),)),
        rates=(Rates.of(strategy.optimizer, program.dtype),),
        decisions=decisions.with_code(program.own_code),
        stopping=Stopping(patience, settings.tolerance or 0, settings.target_loss),
    )

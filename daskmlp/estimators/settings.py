"""The estimators' settings, each declared once. The command's flags are made from these."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING

from daskmlp.model.arguments import check_choice, check_count
from daskmlp.training.settings import (
    Circumstances,
    Values,
    choice,
    count,
    number,
    plain,
    setting,
    switch,
)

if TYPE_CHECKING:
    from numpy.random import Generator, RandomState


def as_sizes(given: Iterable[int] | int) -> list[int]:
    """Return one layer's size, or several, as a list."""
    return [plain(units) for units in given] if isinstance(given, Iterable) else [plain(given)]


def _check_sizes(name: str, given: Iterable[int] | int | str) -> None:
    if isinstance(given, str):
        check_choice(f"{name}, unless numbers,", given, ("auto",))
        return
    for units in as_sizes(given):
        check_count(f"Each of {name}", units)


def _check_activation(name: str, given: str | Callable) -> None:
    from daskmlp.model.activations import checked_activation

    checked_activation(given)


def _name_activation(given: str | Callable) -> str:
    from daskmlp.model.activations import activation_name

    return activation_name(given)


def _check_seed(name: str, given: object) -> None:
    if not hasattr(given, "bytes"):  # As NumPy's generators do.
        check_count(name, given, None, least=0)


def _check_max_categories(name: str, given: int | str) -> None:
    from daskmlp.model.vocabulary import MAX_CODE

    check_count(name, given, "auto")
    if not isinstance(given, str) and given > MAX_CODE:
        raise ValueError(f"{name} must be at most {MAX_CODE:,}, not {given:,}.")


def _check_class_weight(name: str, given: object) -> None:
    if not isinstance(given, dict):
        check_choice(f"{name}, unless a dict,", given, ("balanced", None))


def _restore_class_weight(stored: list | str | None) -> dict | str | None:
    if not isinstance(stored, list):
        return stored
    return {tuple(label) if isinstance(label, list) else label: w for label, w in stored}


def _check_loss(name: str, given: object) -> None:
    from daskmlp.model.heads.base import quantity_losses

    check_choice(name, given, quantity_losses())


@dataclass(repr=False, eq=False)
class Settings(Circumstances):
    """Constructor arguments, stored as given; scikit-learn wants them checked only in ``fit``."""

    # The network
    hidden_layer_sizes: Sequence[int] | int | str = setting(
        "auto",
        Values(
            'sequence of int or "auto"',
            _check_sizes,
            tuple,
            ("auto",),
            store=lambda given: given if isinstance(given, str) else as_sizes(given),
            restore=lambda stored: stored if isinstance(stored, str) else tuple(stored),
        ),
        "Units in each hidden layer; may be empty.",
    )
    activation: str | Callable = setting(
        "silu",
        Values("str or callable", _check_activation, str, store=_name_activation),
        "Of the hidden layers. Any that `MLPArchitecture.with_layer` takes.",
    )
    _: KW_ONLY
    embeddings: bool | str = setting(
        "auto", switch("auto"), "Whether numbers also get a learned curve of their rank."
    )
    members: int | str = setting(
        "auto",
        count("auto"),
        """How many networks are trained side by side, as one ensemble. ``"auto"`` takes up to 8,
        for the cores that replicas leave idle, or 1 if `replicas` is given.""",
    )

    # The recipe
    optimizer: str = setting("auto", choice("auto", "muon", "adamw"), "What takes the steps.")
    max_epochs: int | str = setting(
        "auto",
        count("auto"),
        "Passes over the rows. The learning rate falls to 0 over exactly this many.",
    )
    extra_epochs: int | str = setting(
        "auto",
        count("auto", least=0),
        """Passes in a second round, for a fit that still gains at the end of the first. There are
        none if `max_epochs` is given, unless this is too.""",
    )
    batch_size: int | str = setting("auto", count("auto"), "Rows in one replica's step.")
    learning_rate_init: float | str = setting(
        "auto",
        number("auto", positive=True),
        'The peak learning rate. With ``"auto"``, a fit that diverges goes back and lowers it.',
        aliases=("learning_rate",),
    )
    weight_decay: float | str = setting("auto", number("auto"), "The pull towards small weights.")
    dropout: float | str = setting(
        "auto", number("auto", below=1), "The share of hidden units dropped in a step."
    )
    replicas: int | str = setting(
        "auto",
        count("auto"),
        "How many copies of the network train at once, each on its share of the rows.",
    )
    local_iterations: int | str = setting(
        "auto", count("auto"), "Steps that each replica takes in a global iteration."
    )
    outer_momentum: float | str = setting(
        "auto", number("auto", below=1), "Nesterov momentum across global iterations."
    )

    # The data
    preprocess: bool = setting(
        True,
        switch(),
        "Whether to scale numbers and targets, fill in missing values and encode categories.",
    )
    max_categories: int | str = setting(
        "auto",
        replace(count("auto"), check=_check_max_categories),
        """The most values that a category column keeps; the rest share one code. ``"auto"`` keeps
        all that recur, as far as a worker's memory holds them.""",
    )
    shuffle: bool | str = setting(
        "auto",
        switch("auto"),
        'Whether to shuffle rows between partitions; ``"auto"`` does if they are ordered.',
    )
    early_stopping: bool = setting(
        True,
        switch(),
        "Whether to stop when the validation loss stalls, and keep the best weights.",
    )
    validation_fraction: float | str = setting(
        "auto",
        number("auto", below=1),
        "The random share of rows to hold out. None are if ``fit`` is given `validation_data`.",
    )
    n_iter_no_change: int = setting(
        5,
        count(),
        "Checks of the validation loss, out of about 20 in a fit, that may pass with no gain.",
    )
    tol: float = setting(
        0.0, number(), "The least fall of the validation loss that counts as a gain."
    )
    random_state: int | RandomState | Generator | None = setting(
        None,
        Values(
            "int or RandomState, optional",
            _check_seed,
            int,
            store=lambda given: int(given) if isinstance(given, Integral) else None,
        ),
        "Fixes every random choice.",
        aliases=("seed",),
    )
    warm_start: bool = setting(
        False,
        replace(switch(), flag=None),
        "Whether ``fit`` carries on from the present weights, optimizer state and preparation.",
        decisive=False,
    )


@dataclass(repr=False, eq=False, kw_only=True)
class ClassifierSettings(Settings):
    """The arguments of `MLPClassifier`."""

    class_weight: Mapping | str | None = setting(
        None,
        Values(
            'dict or "balanced", optional',
            _check_class_weight,
            ("balanced",),
            restore=_restore_class_weight,
        ),
        "What the weight of each class's rows is multiplied by.",
    )


@dataclass(repr=False, eq=False, kw_only=True)
class RegressorSettings(Settings):
    """The arguments of `MLPRegressor`."""

    loss: str = setting(
        "squared_error",
        Values("str", _check_loss, str),
        """``"squared_error"``, ``"absolute_error"``, ``"huber"``, ``"quantile"`` or ``"poisson"``.
        Huber's loss turns linear at an error of one robust standard deviation of the target.""",
    )
    quantile: float = setting(
        0.5, number(below=1, positive=True), "The quantile that the quantile loss predicts."
    )

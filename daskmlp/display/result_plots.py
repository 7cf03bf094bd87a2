"""Plots of how a fit went and how well a model does. Only summaries leave the workers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from daskmlp.data.inputs import Inputs
from daskmlp.data.rows import join_rows
from daskmlp.display.curves import is_logarithmic, loss_curves
from daskmlp.display.figures import LITERAL, axes, label, pyplot
from daskmlp.display.theme import TRAINING, VALIDATION
from daskmlp.execution.active import active_scheduler
from daskmlp.inference.importance import Importance, sample
from daskmlp.inference.importance import permutation_importance as permutation_importance
from daskmlp.inference.placement import model_of
from daskmlp.inference.scoring import evaluate, labeled_partitions, matched
from daskmlp.model.arguments import check_choice, check_count
from daskmlp.model.heads.base import as_columns
from daskmlp.model.heads.labels import MAX_DETAILED_CLASSES
from daskmlp.model.tables import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Past these numbers of classes, the cells' figures and then some of the names are left out.
MOST_ANNOTATED, MOST_NAMED = 15, 40


def plot_learning_curves(source: object, *, x: str = "epoch", ax: Axes | None = None) -> Axes:
    """Plot the training loss, and the validation loss if there is one.

    Parameters
    ----------
    source : estimator, MLPTrainer or list of dict
        Anything fitted that has a ``history_``, or the history itself.
    x : {"epoch", "seconds", "step", "iteration"}
        The horizontal axis.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_choice("x", x, ("epoch", "seconds", "step", "iteration"))
    history = source if isinstance(source, list) else getattr(source, "history_", [])
    if not (curves := loss_curves(history, x)):
        raise ValueError(
            f"This {type(source).__name__} has no history. Give an estimator or a trainer, "
            "after its fit."
        )
    ax = axes(ax, 6, 3.4)
    for name, points in curves.items():
        colour = TRAINING if name == "training" else VALIDATION
        ax.plot(*points.T, ".-" if len(points) <= 40 else "-", color=colour, label=name)
    ax.set(xlabel=x, ylabel="loss", yscale="log" if is_logarithmic(curves) else "linear")
    ax.grid(alpha=0.25)
    ax.legend(frameon=False)
    return ax


def plot_confusion_matrix(
    model: object,
    X: Data,
    y: Data,
    sample_weight: Data = None,
    *,
    normalize: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Plot which classes are taken for which, counted over all rows, chunk by chunk.

    Parameters
    ----------
    model : MLPClassifier or MultilayerPerceptron
        A perceptron must end in softmax.
    X : array, sparse matrix or data frame of shape (n_rows, ...)
        Rows, lazy or not.
    y, sample_weight : array-like of shape (n_rows,)
        True labels, and optional weights.
    normalize : bool
        Whether to show shares of each true class, in place of counts.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    pyplot()  # Before the long part.
    model = model_of(model)
    if (classes := model.head.classes) is None or len(classes) > MAX_DETAILED_CLASSES:
        raise ValueError(
            "A confusion matrix needs a classifier with one label a row, out of at most "
            f"{MAX_DETAILED_CLASSES} classes. For a regressor, use plot_predictions."
        )
    metrics = evaluate(model, Inputs(X, y, sample_weight))
    cells = np.array(metrics["confusion_matrix"], float)
    if normalize:
        totals = cells.sum(axis=1, keepdims=True)
        cells = cells / np.where(totals > 0, totals, 1)
    side = float(np.clip(2.6 + 0.3 * len(cells), 3.8, 8))
    ax = axes(ax, side, side)
    ax.imshow(cells, cmap="Blues", vmin=0)
    if len(cells) <= MOST_ANNOTATED:
        spelling = ".0%" if normalize else ",.0f" if (cells % 1 == 0).all() else ".3g"
        for row, column in np.argwhere(cells).tolist():
            value = cells[row, column]
            colour = "white" if value > 0.55 * cells.max() else "#12263f"
            style: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "color": colour}
            ax.text(column, row, format(value, spelling), **style)
    places = range(0, len(cells), -(-len(cells) // MOST_NAMED))
    names = [label(classes[place]) for place in places]
    crowded = len(names) * max(map(len, names)) > 8 * side
    slant: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(places, names, **LITERAL, **slant)
    ax.set_yticks(places, names, **LITERAL)
    ax.set(xlabel="predicted", ylabel="actual", title=f"accuracy {metrics['accuracy']:.1%}")
    ax.spines[:].set_visible(False)
    return ax


def plot_predictions(
    model: object,
    X: Data,
    y: Data,
    *,
    target: int = 0,
    max_rows: int = 5000,
    ax: Axes | None = None,
) -> Axes:
    """Plot predicted against actual values, for a sample that is drawn from all chunks.

    Parameters
    ----------
    model : MLPRegressor or MultilayerPerceptron
        The model.
    X : array, sparse matrix or data frame of shape (n_rows, ...)
        Rows, lazy or not.
    y : array-like of shape (n_rows,) or (n_rows, n_targets)
        Actual values.
    target : int
        Which of several targets to show.
    max_rows : int
        The size of the sample.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    pyplot()
    check_count("max_rows", max_rows)
    model = model_of(model)
    if model.head.has_labels:
        raise ValueError("This model predicts labels. Use plot_confusion_matrix.")
    width = model.head.width
    if target not in range(width):
        raise ValueError(f"target must be a number from 0 to {width - 1}, not {target!r}.")
    inputs = matched(model, Inputs(X, y))
    with active_scheduler(inputs) as scheduler:
        data = labeled_partitions(scheduler, model, inputs)
        rows = join_rows(*scheduler.stream(sample(data, max_rows, np.random.default_rng(0)).parts))
    actual = as_columns(rows.y, width)[:, target]
    predicted = as_columns(model.predict(rows.x), width)[:, target]

    ax = axes(ax, 4.4, 4.2)
    opacity = float(np.clip(25 / len(actual) ** 0.5, 0.1, 0.8))
    ax.scatter(actual, predicted, s=9, color=TRAINING, alpha=opacity, linewidths=0)
    limits = min(ax.get_xlim() + ax.get_ylim()), max(ax.get_xlim() + ax.get_ylim())
    ax.plot(limits, limits, color=VALIDATION, linewidth=1)
    ax.set(xlim=limits, ylim=limits, aspect="equal", xlabel="actual", ylabel="predicted")
    if names := model.schema.target_names:
        ax.set_title(label(names[target]), **LITERAL)
    return ax


def plot_importance(importance: Importance, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Plot the columns that a model relies on most, with the deviation between repeats.

    Parameters
    ----------
    importance : Importance
        From `permutation_importance`.
    top : int
        The most columns to show.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    if not isinstance(importance, Importance):
        raise TypeError(
            "plot_importance takes the result of permutation_importance(model, X, y), not "
            f"{type(importance).__name__}."
        )
    check_count("top", top)
    means = importance.importances_mean
    order = np.argsort(-means, kind="stable")[:top]
    places = -np.arange(len(order))
    ax = axes(ax, 6, 1 + 0.28 * len(order))
    errors = importance.importances_std[order]
    ax.barh(places, means[order], 0.7, xerr=errors, color=TRAINING, ecolor=VALIDATION)
    ax.set_yticks(places, [label(importance.names[index]) for index in order], **LITERAL)
    ax.set_xlabel(f"how much {importance.metric} worsens when the column is shuffled")
    return ax

"""Plots of a network's parts: its activations and its first weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from daskmlp.display.figures import LITERAL, axes, label, pyplot
from daskmlp.display.theme import TRAINING, VALIDATION
from daskmlp.inference.placement import model_of
from daskmlp.model.activations import (
    ACTIVATIONS,
    Activation,
    activate,
    activation_name,
    checked_activation,
)
from daskmlp.model.arguments import check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NUDGE = 1e-5


def plot_activations(
    activations: Activation | Sequence[Activation] | None = None,
    *,
    ax: Axes | np.ndarray | None = None,
) -> Figure:
    """Plot activations, each with its derivative. Softmax is shown against a rival fixed at 0.

    Parameters
    ----------
    activations : str, callable or sequence of them, optional
        By default, all that are built in.
    ax : Axes or array of Axes, optional
        One for each activation; by default, those of a new figure.

    Returns
    -------
    Figure
    """
    if isinstance(activations, str) or callable(activations):
        activations = [activations]
    chosen = [checked_activation(activation) for activation in activations or ACTIVATIONS]
    if ax is None:
        columns = min(3, len(chosen))
        rows = math.ceil(len(chosen) / columns)
        figure = pyplot().figure(figsize=(2.7 * columns, 1.9 * rows), layout="constrained")
        ax = np.array([figure.add_subplot(rows, columns, i + 1) for i in range(len(chosen))])
    panels = np.array(ax).ravel()
    if len(panels) < len(chosen):
        raise ValueError(f"{len(chosen)} activations need as many axes, not {len(panels)}.")
    x = np.linspace(-4, 4, 400)  # An even count steps over 0, where some have no derivative.
    for panel, activation in zip(panels, chosen, strict=False):
        slope = (_curve(activation, x + _NUDGE) - _curve(activation, x - _NUDGE)) / (2 * _NUDGE)
        panel.plot(x, _curve(activation, x), color=TRAINING, linewidth=2, label="value")
        panel.plot(x, slope, "--", color=VALIDATION, label="derivative")
        panel.set_title(label(activation_name(activation)), size="medium", **LITERAL)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    panels[0].legend(frameon=False, fontsize="small")
    return panels[0].figure


def plot_weights(
    model: object,
    shape: tuple[int, ...] | None = None,
    *,
    max_units: int = 32,
    ax: Axes | None = None,
) -> Axes:
    """Show what the first layer's units look for, each as an image on a scale of its own.

    Red weights are positive and blue ones negative. An estimator's apply to scaled pixels.

    Parameters
    ----------
    model : estimator or MultilayerPerceptron
        A model whose columns are pixels.
    shape : (height, width) or (height, width, channels), optional
        The shape of a row; by default, a square. Channels are averaged.
    max_units : int
        The most units to show. Those with the largest weights are chosen, and keep their order.
    ax : Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
    """
    check_count("max_units", max_units)
    model = model_of(model)
    pixels = model.schema.width
    if model.schema.n_sparse or not model.schema.is_numeric:
        raise ValueError(
            "Weights make images only if every column is a dense number, as pixels are."
        )
    shape = shape or (math.isqrt(pixels),) * 2
    if len(shape) not in (2, 3) or math.prod(shape) != pixels:
        raise ValueError(
            f"Rows of {pixels} values are not images of shape {shape}. Pass shape=(height, width)."
        )
    first = model.network.architecture.unflatten(model.network.parameters)["layer0.weight"]
    units = first.reshape(-1, first.shape[-1])  # Those of all members.
    # Flags and embeddings follow the pixels. A constant pixel's weights never trained.
    weights = units[:, :pixels] * (model.encoding.factor != 0)
    strongest = np.argsort(-np.linalg.norm(weights, axis=1), kind="stable")[:max_units]
    height, width = shape[:2]
    images = weights[np.sort(strongest)].reshape(len(strongest), height, width, -1).mean(axis=3)

    columns = min(len(images), math.ceil(math.sqrt(2 * len(images))))
    rows = math.ceil(len(images) / columns)
    mosaic = np.full((rows * (height + 1) - 1, columns * (width + 1) - 1), np.nan)
    for index, image in enumerate(images):
        top, left = index // columns * (height + 1), index % columns * (width + 1)
        mosaic[top : top + height, left : left + width] = image / (abs(image).max() or 1)
    ax = axes(ax, 0.9 * columns, 0.9 * rows * height / width)
    ax.imshow(mosaic, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    ax.set_axis_off()
    return ax


def _curve(activation: Activation, x: np.ndarray) -> np.ndarray:
    return activate(activation, np.column_stack([x, np.zeros(len(x))]))[:, 0]

"""Learning curves as inline SVG, cheap enough to draw several times a second."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

WIDTH, HEIGHT = 626, 190
LEFT, RIGHT, TOP, BOTTOM = 46, 612, 22, 168
MOST_POINTS = 200
# Losses that span more than this factor are drawn on a logarithmic axis.
LOGARITHMIC_SPAN = 30


def loss_curves(history: Sequence[Mapping[str, Any]], x: str = "epoch") -> dict[str, np.ndarray]:
    """Return the training curve and any validation curve, each of shape (n_points, 2)."""
    curves = {}
    for name, column in (("training", "loss"), ("validation", "validation_loss")):
        points = np.array([(r[x], r[column]) for r in history], float).reshape(-1, 2)
        if (known := np.isfinite(points[:, 1])).any():
            curves[name] = points[known]
    return curves


def is_logarithmic(curves: Mapping[str, np.ndarray]) -> bool:
    """Tell whether a linear axis would flatten most of the curves."""
    losses = np.concatenate(list(curves.values()))[:, 1]
    return bool(0 < losses.min() < losses.max() / LOGARITHMIC_SPAN)


def curves_svg(history: Sequence[Mapping[str, Any]], epochs: float = 0.0) -> str:
    """Draw loss against epoch, on an axis that reaches at least `epochs`."""
    curves = {name: _thinned(points) for name, points in loss_curves(history).items()}
    if not curves:
        return ""
    logarithmic = is_logarithmic(curves)
    if logarithmic:
        curves = {name: np.c_[p[:, 0], np.log10(p[:, 1])] for name, p in curves.items()}
    values = np.concatenate(list(curves.values()))[:, 1]
    margin = 0.06 * np.ptp(values) or 0.1 * abs(values[0]) or 1.0
    low, high = values.min() - margin, values.max() + margin
    epochs = max(epochs, history[-1]["epoch"])

    def across(epoch: Any) -> Any:
        return LEFT + (RIGHT - LEFT) * epoch / epochs

    def down(value: Any) -> Any:
        return BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low)

    shapes = [_text(LEFT, 12, "loss by epoch", "start")]
    for tick in _ticks(low, high, 4, smallest_step=1 if logarithmic else 0):
        y = down(tick)
        shapes.append(f'<path d="M{LEFT} {y:.1f}H{RIGHT}" style="stroke:var(--dm-line)"/>')
        shapes.append(_text(LEFT - 6, y + 4, f"{10**tick if logarithmic else tick:.4g}", "end"))
    shapes += [_text(across(t), HEIGHT - 5, f"{t:,g}", "middle") for t in _ticks(0, epochs, 8)]
    for index, (name, points) in enumerate(curves.items()):
        places = [f"{across(epoch):.1f},{down(value):.1f}" for epoch, value in points]
        pen = f'fill="none" stroke-linecap="round" style="stroke:var(--dm-{name})"'
        key = RIGHT - 82 * (len(curves) - index)
        shapes += [
            f'<polyline points="{" ".join(places)}" stroke-width="2" {pen}/>',
            f'<path d="M{places[-1]}h0M{key + 12} 8h0" stroke-width="7" {pen}/>',
            _text(key + 20, 12, name, "start"),
        ]
    label = 'role="img" aria-label="Learning curves"'
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" {label}>{"".join(shapes)}</svg>'


def _thinned(points: np.ndarray) -> np.ndarray:
    """Average neighbours, so that the picture's size does not grow with the fit's length."""
    if len(points) <= MOST_POINTS:
        return points
    return np.array([part.mean(axis=0) for part in np.array_split(points, MOST_POINTS)])


def _ticks(low: float, high: float, most: int, smallest_step: float = 0) -> list[float]:
    rough = max((high - low) / (most + 1), smallest_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [i * step for i in range(math.ceil(low / step), math.floor(high / step + 0.02) + 1)]


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text}</text>'

"""HTML views of an architecture, a model and a fitted estimator."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from daskmlp.display.curves import curves_svg
from daskmlp.display.status import duration
from daskmlp.display.theme import card
from daskmlp.model.activations import activation_name
from daskmlp.model.uses import uses

if TYPE_CHECKING:
    from daskmlp.estimators.base import BaseMLP
    from daskmlp.model.architecture import MLPArchitecture, Stage
    from daskmlp.model.encoding import Encoding
    from daskmlp.model.perceptron import MultilayerPerceptron

MOST_ROWS = 100
MOST_CHARACTERS = 120


def architecture_html(architecture: MLPArchitecture) -> str:
    """Show the stages of an architecture, with their parameters."""
    return card(_title("MLPArchitecture", _size(architecture)), _stages(architecture))


def model_html(model: MultilayerPerceptron) -> str:
    """Show a perceptron's stages and the range of its weights."""
    architecture = model.architecture
    rows = [
        (name, " × ".join(map(str, array.shape)), *(f"{f(array):.3g}" for f in _STATISTICS))
        for name, array in architecture.unflatten(model.parameters).items()
    ]
    return card(
        _title("MultilayerPerceptron", _size(architecture), str(model.dtype)),
        _stages(architecture),
        _section("Parameters", ("array", "shape", "lowest", "highest", "deviation"), rows),
    )


def estimator_html(estimator: BaseMLP) -> str:
    """Show a fitted estimator's network, learning curves, columns, classes and settings."""
    architecture, history = estimator.model_.architecture, estimator.history_
    facts = [_size(architecture)]
    if history:
        facts += [_plural(estimator.n_iter_, "epoch"), duration(history[-1]["seconds"])]
    encoding = estimator._model.encoding
    parts = [
        _title(type(estimator).__name__, *facts),
        _stages(architecture),
        curves_svg(history),
        _section(
            _plural(encoding.schema.width, "column"),
            ("name", "kind", "preparation"),
            _columns(encoding),
        ),
    ]
    if hasattr(estimator, "classes_"):
        labels = list(enumerate(estimator.classes_))
        parts.append(_section(f"{len(labels):,} classes", ("output", "label"), labels))
    elif estimator.target_names_:
        names = list(enumerate(estimator.target_names_))
        parts.append(_section(_plural(len(names), "target"), ("output", "name"), names))
    return card(*parts, _section("Settings", ("name", "value", ""), _settings(estimator)))


_STATISTICS = (np.min, np.max, np.std)


def _columns(encoding: Encoding) -> list[tuple[str, str, str]]:
    kinds = encoding.schema.kinds
    return [(name, kinds.get(name, "number"), use) for name, use in uses(encoding).items()]


def _settings(estimator: BaseMLP) -> list[tuple[str, object, str]]:
    """List the recipe's settings, then any other that is not at its default."""
    given, used = estimator.get_params(deep=False), asdict(estimator.recipe_)
    rows = [(n, v, "automatic" if given.get(n) == "auto" else "") for n, v in used.items()]
    for name, value in given.items():
        changed = repr(value) != repr(getattr(type(estimator), name, None))
        # A checkpoint's URL may hold a password, and notebooks get shared.
        if changed and name not in (*used, "checkpoint", "callbacks"):
            rows.append((name, activation_name(value) if callable(value) else value, ""))
    return rows


def _stages(architecture: MLPArchitecture) -> str:
    def size(some: Sequence[Stage]) -> str:
        shapes = architecture.shapes
        return _plural(sum(math.prod(shapes[n]) for s in some for n in s.names.values()), "param")

    stages, first_layer = [(architecture.n_inputs, "inputs", "")], len(architecture.embedding)
    if first_layer:
        embedding = architecture.stages[:first_layer]
        stages.append((architecture.embedded_width, "embedded", size(embedding)))
    for layer, stage in zip(architecture.layers, architecture.stages[first_layer:], strict=True):
        name = activation_name(layer.activation) + ("" if layer.bias else ", no bias")
        stages.append((layer.units, name, size([stage])))
    boxes = (
        f'<div><div class="dm-stage"><b>{width:,}</b>{_text(name)}<small>{note}</small></div></div>'
        for width, name, note in stages
    )
    return f'<div class="dm-stages">{"".join(boxes)}</div>'


def _title(name: str, *facts: str) -> str:
    return (
        f'<div class="dm-row"><b>{_text(name)}</b>'
        f'<span class="dm-soft">{" · ".join(facts)}</span></div>'
    )


def _section(title: str, header: Iterable[str], rows: Sequence[Sequence[object]]) -> str:
    """Render a folded table. It is a grid, since each editor restyles ``<table>`` in its way."""
    cells = [f"<b>{name}</b>" for name in header]
    style = f"grid-template-columns:repeat({len(cells) - 1},fit-content(40%)) 1fr"
    cells += [f"<span>{_text(value)}</span>" for row in rows[:MOST_ROWS] for value in row]
    if len(rows) > MOST_ROWS:
        cells.append(f'<i style="grid-column:1/-1">and {len(rows) - MOST_ROWS:,} more</i>')
    table = f'<div class="dm-table" style="{style}">{"".join(cells)}</div>'
    return f"<details><summary>{title}</summary>{table}</details>"


def _size(architecture: MLPArchitecture) -> str:
    members = f"{architecture.members} members · " if architecture.members > 1 else ""
    return members + _plural(architecture.n_parameters, "parameter")


def _plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _text(value: object) -> str:
    text = str(value)
    return escape(text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…")

"""Results as text for a person, or JSON for a program."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from daskmlp import Model

MAX_PRINTED_CLASSES = 30
MAX_PRINTED_COLUMNS = 40


def describe(model: Model) -> dict[str, object]:
    """Return the facts about a model: its network, and an estimator's columns and training."""
    from daskmlp.estimators.record import TrainingRecord
    from daskmlp.model.uses import uses

    architecture = model.network.architecture
    facts: dict[str, object] = {"model": model.kind, "network": architecture.summary}
    facts["parameters"] = architecture.n_parameters
    if model.training is None:
        return facts
    record = TrainingRecord.restored(model.training, model.network.parameters)
    checked = [r["validation_loss"] for r in record.history if r["validation_loss"] is not None]
    return facts | {
        "features": model.schema.kinds or model.schema.width,
        "columns": uses(model.encoding) if model.schema.names or model.encoding.sparse else None,
        "target": model.schema.target_names or None,
        "classes": None if model.classes is None else model.classes.tolist(),
        "recipe": model.training["recipe"],
        "epochs": record.epochs,
        "global_iterations": len(record.history),
        "training_loss": record.history[-1]["loss"] if record.history else None,
        "best_validation_loss": min(checked, default=None),
    }


def report(values: Mapping[str, Any], as_json: bool = False) -> None:
    """Print named values, and a confusion matrix if they hold one."""
    if as_json:
        click.echo(json.dumps(values, default=str))
        return
    shown = {name: value for name, value in values.items() if value is not None}
    uses = shown.pop("columns", {})
    matrix = shown.pop("confusion_matrix", None)
    classes = shown.pop("classes") if matrix else ()
    width = max(map(len, shown))
    for name, value in shown.items():
        click.echo(f"{name.replace('_', ' '):{width}}  {_text(value)}")
    # Those that teach little come first, so that a long list does not hide them.
    names = sorted(uses, key=lambda name: "ignored" not in uses[name] and "rare" not in uses[name])
    for name in names[:MAX_PRINTED_COLUMNS]:
        click.echo(
            f"{'columns' if name == names[0] else '':{width}}  {_text(name)}: {_text(uses[name])}"
        )
    if matrix and len(classes) <= MAX_PRINTED_CLASSES:
        rows = [[label, *row] for label, row in zip(classes, matrix, strict=True)]
        click.echo()
        _table([["actual \\ predicted", *classes], *rows])


def _table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[_text(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return _text([f"{_text(key)}={_text(item)}" for key, item in value.items()])
    if isinstance(value, list | tuple):
        more = f", and {len(value) - 40} more" if len(value) > 40 else ""
        return ", ".join(map(_text, value[:40])) + more
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    # A label could otherwise carry control codes to the terminal.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))

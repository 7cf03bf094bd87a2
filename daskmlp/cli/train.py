"""``daskmlp train``."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING

import click

import daskmlp
from daskmlp.cli import options
from daskmlp.cli.commands import check_apart, read_for
from daskmlp.cli.connection import connected
from daskmlp.cli.reports import describe, report
from daskmlp.cli.wording import flag
from daskmlp.estimators.settings import ClassifierSettings, RegressorSettings

if TYPE_CHECKING:
    from daskmlp import Dataset, MLPClassifier, MLPRegressor
    from daskmlp.model.tables import Data


@click.command()
@click.argument("data")
@click.option("--out", required=True, metavar="MODEL", help="The model file to write.")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Told from the target by default.",
)
@click.option("--validation", metavar="DATA", help="Validate on these rows, not a random share.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
@options.overwrite
@options.training_columns
@options.model_settings
@options.csv_format
@options.where
def train(
    data: str,
    out: str,
    task: str | None,
    validation: str | None,
    quiet: bool,
    overwrite: bool,
    columns: dict,
    settings: dict,
    csv: dict,
    cluster: dict,
) -> None:
    """Train a model on DATA. Whatever is not given is chosen for you."""
    daskmlp.check_output(out, overwrite=True)
    check_apart(out, data, validation)
    if not overwrite and _holds_another_model(out, settings.get("checkpoint")):
        raise FileExistsError(f"{out} exists. Choose another path, or pass --overwrite.")
    dataset = _labeled(daskmlp.read_dataset(data, csv=daskmlp.CSVOptions(**csv), **columns), data)
    rows = None
    if validation is not None:
        held_out = _labeled(_read_like(dataset, validation, columns, csv), validation)
        rows = held_out.X, held_out.y, held_out.sample_weight
    with connected(**cluster):
        model = _estimator(task, dataset.y, settings | {"verbose": not quiet})
        try:
            model.fit(dataset.X, dataset.y, dataset.sample_weight, validation_data=rows)
        except KeyboardInterrupt:
            if getattr(model, "history_", None):
                path = f"{out}.interrupted"  # Half a fit must not be taken for a whole one.
                model.save(path)
                click.echo(f"Saved the model of the last complete iteration to {path}", err=True)
            raise
        model.save(out)
        report(describe(model.to_model()) | (model.evaluate(*rows) if rows else {}))
    click.echo(f"Saved the model to {out}")


def _labeled(dataset: Dataset, path: str) -> Dataset:
    if dataset.y is None:
        names = getattr(dataset.X, "columns", [])[:30]
        found = f" Its columns are {', '.join(names)}." if len(names) else ""
        raise ValueError(f"Name what to predict in {path}, using --target.{found}")
    return dataset


def _read_like(training: Dataset, path: str, columns: dict, csv: dict) -> Dataset:
    """Read rows to validate on, with each column as the kind that it has in the training rows."""
    from daskmlp.model.frames import kind_of
    from daskmlp.model.schema import Schema

    schema, y = Schema.of(training.X), training.y
    if schema.names and y is not None and y.ndim == 1:
        schema, columns = schema.with_targets([y.name], kind_of(y)), {"target": [y.name]} | columns
    return read_for(schema, path, columns, csv)


def _estimator(task: str | None, y: Data, settings: dict) -> MLPClassifier | MLPRegressor:
    from daskmlp.cli.task import infer_task

    for_regression = settings.keys() - {field.name for field in fields(ClassifierSettings)}
    for_classification = settings.keys() - {field.name for field in fields(RegressorSettings)}
    implied = "regression" if for_regression else "classification" if for_classification else None
    task = task or implied or infer_task(y)
    if misplaced := for_classification if task == "regression" else for_regression:
        raise ValueError(f"{flag(misplaced.pop())} does not apply to {task}.")
    if "quantile" in settings:
        settings = {"loss": "quantile"} | settings
    return (daskmlp.MLPRegressor if task == "regression" else daskmlp.MLPClassifier)(**settings)


def _holds_another_model(out: str, checkpoint: str | None) -> bool:
    """Tell whether `out` exists, other than as an earlier result of the fit in `checkpoint`."""
    from daskmlp.model.files import resolve
    from daskmlp.training.checkpoints import Checkpoints

    fs, path = resolve(out)
    if not fs.exists(path):
        return False
    progress = Checkpoints(checkpoint, interval=0).progress
    try:
        history = getattr(daskmlp.load(out), "history_", None)
    except ValueError:
        return True
    # The first record holds a time to the nanosecond, which no other fit shares.
    return not (progress and history and progress.history[:1] == history[:1])

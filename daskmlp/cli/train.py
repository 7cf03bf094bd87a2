"""``daskmlp train``."""

from dataclasses import replace
from typing import Any

import click

import daskmlp
from daskmlp.cli import options
from daskmlp.cli.commands import describe
from daskmlp.cli.connection import connected
from daskmlp.cli.reports import report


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
    from daskmlp.data.files import check_output

    check_output(out, overwrite=True)
    if not overwrite and _holds_another_model(out, settings.get("checkpoint")):
        raise FileExistsError(f"{out} exists. Choose another path, or pass --overwrite.")
    dataset = _read(data, columns, csv)
    held_out = None if validation is None else _read(validation, columns, csv, like=dataset)
    with connected(**cluster):
        model = _estimator(task, dataset.y, settings | {"verbose": not quiet})
        rows = held_out and (held_out.X, held_out.y, held_out.sample_weight)
        try:
            model.fit(dataset.X, dataset.y, dataset.sample_weight, validation_data=rows)
        except KeyboardInterrupt:
            if getattr(model, "history_", None):
                path = f"{out}.interrupted"  # Half a fit must not be taken for a whole one.
                _save(model, path, csv)
                click.echo(f"Saved the model of the last complete iteration to {path}", err=True)
            raise
        _save(model, out, csv)
        report(describe(model) | (model.evaluate(*rows) if rows else {}))
    click.echo(f"Saved the model to {out}")


def _read(path: str, columns: dict, csv: dict, like: Any = None) -> Any:
    from daskmlp.data.chunks import is_frame
    from daskmlp.data.columns import Schema

    kinds = None
    if like is not None and (schema := Schema.of(like.X)).names:
        kinds = schema.kinds_by_name
        if like.y.ndim == 1:
            columns = {"target": like.y.name} | columns
            kinds |= {like.y.name: "category"} if like.y.dtype.kind == "O" else {}
    dataset: Any = daskmlp.read_dataset(path, csv=daskmlp.CSVOptions(**csv), like=kinds, **columns)
    if dataset.y is None:
        found = (
            f" Its columns are {', '.join(dataset.X.columns[:30])}." if is_frame(dataset.X) else ""
        )
        raise ValueError(f"Name what to predict in {path}, using --target.{found}")
    if "text" in csv and is_frame(dataset.X) and like is None:
        # The user has said that these are categories, however much they look like numbers.
        declared = {name.lower() for name in csv["text"]}
        types = {name: "category" for name in dataset.X.columns if name.lower() in declared}
        dataset = replace(dataset, X=dataset.X.astype(types))
    return dataset


def _estimator(task: str | None, y: Any, settings: dict) -> Any:
    from daskmlp.estimators.task import infer_task

    for_regression = settings.keys() & {"loss", "quantile"}
    for_classification = settings.keys() & {"class_weight"}
    implied = "regression" if for_regression else "classification" if for_classification else None
    task = task or implied or infer_task(y)
    if misplaced := for_classification if task == "regression" else for_regression:
        raise ValueError(f"--{misplaced.pop().replace('_', '-')} does not apply to {task}.")
    if "quantile" in settings:
        settings = {"loss": "quantile"} | settings
    return (daskmlp.MLPRegressor if task == "regression" else daskmlp.MLPClassifier)(**settings)


def _save(model: Any, path: str, csv: dict) -> None:
    # Forgetting these two at predict time would give wrong values; the others, an error.
    features = {name.lower() for name in model.feature_kinds_}
    text = [name for name in csv.get("text", ()) if name.lower() in features]
    model.csv_options_ = {"missing": list(csv.get("missing", ())), "text": text}
    model.save(path)


def _holds_another_model(out: str, checkpoint: str | None) -> bool:
    """Tell whether `out` exists, other than as an earlier result of the fit in `checkpoint`."""
    import fsspec

    from daskmlp.training.checkpoints import Checkpoints

    fs, path = fsspec.url_to_fs(out)
    if not fs.exists(path):
        return False
    progress = Checkpoints(checkpoint, interval=0).progress
    try:
        # The first record holds a time to the nanosecond, which no other fit shares.
        return not (progress and progress.history[:1] == daskmlp.load(out).history_[:1])
    except (ValueError, AttributeError):
        return True

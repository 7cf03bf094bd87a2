"""``predict``, ``evaluate``, ``ingest`` and ``inspect``."""

from dataclasses import asdict, replace
from typing import Any

import click

import daskmlp
from daskmlp.cli import options
from daskmlp.cli.connection import connected
from daskmlp.cli.reports import report


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("--out", required=True, metavar="FILE", help="Ends in .csv, .parquet or .zarr.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@options.overwrite
@options.device
@options.prediction_columns
@options.csv_format
@options.where
def predict(
    model: str,
    data: str,
    out: str,
    probabilities: bool,
    device: str,
    overwrite: bool,
    columns: dict,
    csv: dict,
    cluster: dict,
) -> None:
    """Write MODEL's predictions for DATA, in the order of its rows."""
    from daskmlp.data.files import check_output
    from daskmlp.estimators.tables import prediction_table

    predictor, saved = _load(model, device)
    check_output(out, overwrite)
    dataset = _read_for(predictor, data, columns, saved | csv)
    table = prediction_table(predictor, dataset.X, dataset.ids, probabilities)
    with connected(**cluster):
        rows = daskmlp.write_predictions(table, out, overwrite=overwrite)
    click.echo(f"Wrote {rows:,} predictions to {out}")


@click.command()
@click.argument("model")
@click.argument("data")
@options.as_json
@options.device
@options.scoring_columns
@options.csv_format
@options.where
def evaluate(
    model: str, data: str, as_json: bool, device: str, columns: dict, csv: dict, cluster: dict
) -> None:
    """Print MODEL's metrics on DATA. The target is by default the one it was trained on."""
    from daskmlp.estimators import scoring

    predictor, saved = _load(model, device)
    dataset = _read_for(predictor, data, {"target": predictor.target_names} | columns, saved | csv)
    if dataset.y is None:
        raise ValueError(f"Name the column of {data} to compare with, using --target.")
    with connected(**cluster):
        report(scoring.evaluate(predictor, dataset.X, dataset.y, dataset.sample_weight), as_json)


@click.command()
@click.argument("data")
@click.option("--out", required=True, metavar="STORE.zarr", help="Where to write.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Fixes the order of the rows.")
@options.overwrite
@options.training_columns
@options.csv_format
@options.where
def ingest(
    data: str, out: str, seed: int, overwrite: bool, columns: dict, csv: dict, cluster: dict
) -> None:
    """Write DATA once, shuffled, as a Zarr store that trains fast."""
    dataset = daskmlp.read_dataset(data, csv=daskmlp.CSVOptions(**csv), **columns)
    with connected(**cluster):
        rows = daskmlp.ingest(dataset, out, seed=seed, overwrite=overwrite)
    click.echo(f"Wrote {rows:,} rows to {out}")


@click.command()
@click.argument("model")
@options.as_json
def inspect(model: str, as_json: bool) -> None:
    """Describe MODEL: its columns, network and training."""
    report(describe(daskmlp.load(model)), as_json)


def describe(model: Any) -> dict[str, Any]:
    """Return the facts about a model of either level."""
    network = getattr(model, "model_", model)
    facts = {"model": type(model).__name__, "network": network.architecture.summary}
    facts["parameters"] = network.architecture.n_parameters
    if model is network:
        return facts
    checked = [r["validation_loss"] for r in model.history_ if r["validation_loss"] is not None]
    return facts | {
        "features": model.feature_kinds_ or model.n_features_in_,
        "target": model.target_names_,
        "classes": model.classes_.tolist() if hasattr(model, "classes_") else None,
        "recipe": asdict(model.recipe_),
        "epochs": model.n_iter_,
        "global_iterations": len(model.history_),
        "training_loss": model.history_[-1]["loss"] if model.history_ else None,
        "best_validation_loss": min(checked, default=None),
    }


def _load(path: str, device: str) -> tuple[Any, dict]:
    """Return a model's predictor and CSV options, without importing scikit-learn."""
    from daskmlp.estimators.fitted import Fitted
    from daskmlp.estimators.predictor import Predictor
    from daskmlp.network.storage import read_document

    document = read_document(path, "model")
    if document.header["kind"] == "MultilayerPerceptron":
        predictor = Predictor.bare(daskmlp.MultilayerPerceptron.from_document(document, {}))
    else:
        predictor = Fitted.from_document(document, {}).predictor
    return replace(predictor, device=device), document.header.get("csv_options", {})


def _read_for(predictor: Any, data: str, columns: dict, csv: dict) -> Any:
    """Read data with each column as the kind that it had in training."""
    schema = predictor.features.schema
    like = schema.kinds_by_name
    if like and predictor.has_text_labels:
        like |= dict.fromkeys(columns.get("target") or (), "category")
    dataset = daskmlp.read_dataset(
        data, csv=daskmlp.CSVOptions(**csv), like=like or None, **columns
    )
    schema.check(dataset.X, "the model")
    return dataset

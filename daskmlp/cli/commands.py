"""``predict``, ``evaluate``, ``ingest`` and ``inspect``."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

import daskmlp
from daskmlp.cli import options
from daskmlp.cli.connection import connected
from daskmlp.cli.reports import describe, report

if TYPE_CHECKING:
    from daskmlp import Dataset, Model
    from daskmlp.model.schema import Schema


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
    from daskmlp.inference.tables import prediction_table

    loaded = _load(model, device)
    check_apart(out, model, data)
    daskmlp.check_output(out, overwrite)
    dataset = read_for(loaded.schema, data, columns, csv)
    table = prediction_table(loaded, dataset.X, dataset.ids, probabilities)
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
    from daskmlp.data.inputs import Inputs
    from daskmlp.inference import scoring

    loaded = _load(model, device)
    columns = {"target": loaded.schema.target_names} | columns
    dataset = read_for(loaded.schema, data, columns, csv)
    if dataset.y is None:
        raise ValueError(f"Name the column of {data} to compare with, using --target.")
    with connected(**cluster):
        report(
            scoring.evaluate(loaded, Inputs(dataset.X, dataset.y, dataset.sample_weight)), as_json
        )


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
    report(describe(daskmlp.Model.load(model)), as_json)


def check_apart(out: str, *inputs: str | None) -> None:
    """Refuse an output that would replace an input or join it, before anything is read."""
    from daskmlp.io import sources
    from daskmlp.io.locations import Location

    sources.check_apart(Location.of(out), [Location.of(path) for path in inputs if path])


def read_for(schema: Schema, data: str, columns: dict, csv: dict) -> Dataset:
    """Read data with each column as the kind that a schema gives it."""
    like = dict(schema.kinds)
    if like and any(target.kind == "category" for target in schema.targets):
        like |= dict.fromkeys(columns.get("target") or (), "category")
    csv = csv | {"missing": (*schema.missing, *csv.get("missing", ()))}
    dataset = daskmlp.read_dataset(data, csv=daskmlp.CSVOptions(**csv), like=like, **columns)
    schema.admit(dataset.X)
    return dataset


def _load(path: str, device: str) -> Model:
    from daskmlp.inference.placement import placed

    return placed(daskmlp.Model.load(path), device)

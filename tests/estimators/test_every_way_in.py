"""Random tables go through every kind of input, and must mean the same in all."""

import datetime

import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskmlp import MLPRegressor, ingest, read_dataset
from daskmlp.export import to_onnx

ROWS = 240
WAYS = ["pandas", "dask", "polars", "lazy", "arrow", "csv", "parquet", "store", "dictionaries"]
WORDS = ["plain", " padded ", "Zürich", "New\N{NO-BREAK SPACE}York", "a,b", 'say "hi"', "x\ny"]


def random_table(rng):
    def column(values, kind):
        gaps = rng.random(ROWS) < rng.choice([0, 0.1])
        return pa.array(values, mask=gaps).cast(kind)

    def any_of(*kinds):
        return kinds[rng.integers(len(kinds))]

    quarters = rng.integers(-400, 400, ROWS) / 4  # Exact in every width.
    moments = (1_700_000_000 + rng.integers(10**8, size=ROWS)).astype("datetime64[s]")
    columns = {
        "real": column(quarters, any_of(pa.float32(), pa.float64())),
        "whole": column(rng.integers(100, size=ROWS), any_of(pa.int8(), pa.uint16(), pa.int64())),
        "money": column(rng.permutation(quarters), pa.decimal128(10, 2)),
        "flag": column(rng.random(ROWS) < 0.5, pa.bool_()),
        "word": column(rng.choice(WORDS, ROWS), any_of(pa.string(), pa.large_string())),
        "shop": column([f"s{n:02}" for n in rng.integers(25, size=ROWS)], pa.string()),
        "day": column(moments.astype("datetime64[D]"), pa.date32()),
        "moment": column(moments, pa.timestamp(any_of("ms", "us", "ns"))),
        "zoned": column(rng.permutation(moments), pa.timestamp("us", "America/New_York")),
        "row": pa.array(np.arange(ROWS, dtype=float)),
    }
    columns["shop"] = columns["shop"].dictionary_encode()
    return pa.table({name: columns[name] for name in rng.permutation(list(columns))})


def sent(table, way, folder, rng, like=None):
    """Return the table as one kind of input, with its columns in a new order."""
    table = table.select(list(rng.permutation(table.column_names)))
    if way in ("csv", "parquet", "store"):
        path = folder / f"{rng.integers(10**9)}.{'csv' if way == 'csv' else 'parquet'}"
        if way == "csv":
            options = {"sep": rng.choice([",", ";", "\t"]), "na_rep": rng.choice(["", "NA"])}
            table.to_pandas().to_csv(path, index=False, **options)
        else:
            pq.write_table(table, path, row_group_size=70)
        if way == "store":
            ingest(read_dataset(path), path := path.with_suffix(".zarr"))
        return read_dataset(path, like=like).X
    return {
        "pandas": table.to_pandas,
        "dask": lambda: dd.from_pandas(table.to_pandas(), int(rng.integers(2, 6))),
        "polars": lambda: pl.from_arrow(table),
        "lazy": lambda: pl.from_arrow(table).lazy(),
        "arrow": lambda: table,
        "dictionaries": table.to_pylist,
    }[way]()


def row_numbers(X):
    """Return each row's place in the table, since a store is shuffled."""
    return X["row"].compute().to_numpy(int) if isinstance(X, dd.DataFrame) else np.arange(ROWS)


def onnx_input(cell, kind):
    if kind == "category":
        return cell or ""
    if isinstance(cell, datetime.date):
        return pd.Timestamp(cell).timestamp()
    return np.nan if cell is None else float(cell)


@pytest.mark.parametrize(("seed", "trained_from"), list(enumerate(WAYS)))
def test_a_model_from_any_input_predicts_the_same_from_all(seed, trained_from, tmp_path):
    rng = np.random.default_rng(seed)
    table, y = random_table(rng), rng.normal(size=ROWS)
    X = sent(table, trained_from, tmp_path, rng)
    model = MLPRegressor((8,), max_epochs=30, early_stopping=False, random_state=0)
    model.fit(X, y[row_numbers(X)])
    kinds = model.feature_kinds_
    assert {name for name in kinds if kinds[name] == "date"} == {"day", "moment", "zoned"}
    assert {name for name in kinds if kinds[name] == "category"} == {"word", "shop"}

    rows = table.to_pylist()
    alone = np.concatenate([model.predict(row) for row in rows])
    assert alone.std() > 0.01
    for way in WAYS:
        X = sent(table, way, tmp_path, rng, like=kinds)
        np.testing.assert_allclose(model.predict(X), alone[row_numbers(X)], atol=1e-5, err_msg=way)
    for size in (1, 2, 7):
        some = rng.choice(ROWS, size)
        batch = table.take(some).to_pandas()
        np.testing.assert_allclose(model.predict(batch), alone[some], atol=1e-5)

    to_onnx(model, tmp_path / "m.onnx")
    inputs = {
        name: np.array(
            [onnx_input(r[name], kind) for r in rows], "O" if kind == "category" else "d"
        )
        for name, kind in kinds.items()
    }
    (exported,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, inputs)
    np.testing.assert_allclose(exported, alone, atol=1e-4)

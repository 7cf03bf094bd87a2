"""Columns whose cells are lists of numbers."""

import dask
import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

from daskmlp import MLPRegressor, Model, ingest, read_dataset
from daskmlp.cli import main
from daskmlp.export import to_onnx

SMALL = {"hidden_layer_sizes": (16,), "random_state": 0, "replicas": 1}
ROWS = 1500
VECTORS = np.random.default_rng(0).normal(size=(ROWS, 6))
SIZES, GAPS = np.arange(ROWS) % 9 / 3, np.arange(ROWS) % 10 == 0
y = SIZES + np.where(GAPS, 3, VECTORS[:, 1] - VECTORS[:, 4])
CELLS = [None if gap else row.tolist() for row, gap in zip(VECTORS, GAPS, strict=True)]
TABLE = pa.table({"text": CELLS, "size": SIZES, "kind": np.resize(["a", "b"], ROWS)})


def parquet(folder, table=TABLE):
    pq.write_table(table.append_column("y", [y]), folder / "a.parquet", 400)
    return folder / "a.parquet"


def dask_frame(folder):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(TABLE.to_pandas(), 3)


WAYS = {
    "pandas": lambda folder: pd.DataFrame(TABLE.to_pydict()),
    "pandas with Arrow": lambda folder: TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": lambda folder: pl.from_arrow(TABLE).cast({"text": pl.Array(pl.Float64, 6)}),
    "dictionaries": lambda folder: TABLE.to_pylist(),
    "Dask": dask_frame,
    "Parquet": lambda folder: read_dataset(parquet(folder), target="y").X,
}


@pytest.fixture(scope="module")
def model():
    return MLPRegressor(**SMALL).fit(TABLE, y)


def test_a_vector_and_its_absence_are_learned_beside_the_other_columns(model):
    assert model.feature_kinds_ == {"text": "vector", "size": "number", "kind": "category"}
    assert model.score(TABLE, y) > 0.99
    encoding = model.to_model().encoding
    assert (len(encoding.flagged), encoding.ranks.columns.tolist()) == (1, [0])


@pytest.mark.parametrize("way", WAYS)
def test_every_way_in_gives_the_same_model(model, way, tmp_path):
    X = WAYS[way](tmp_path)
    other = MLPRegressor(**SMALL, checkpoint=tmp_path / "fit").fit(X, y)
    assert_array_equal(other.model_.parameters, model.model_.parameters)
    assert_allclose(np.asarray(other.predict(X)), model.predict(TABLE), 1e-6)


def test_one_row_an_empty_list_and_onnx(model, tmp_path):
    model.save(tmp_path / "m")
    loaded, expected = Model.load(tmp_path / "m"), model.predict(TABLE[:3])
    first, second, _ = TABLE[:3].to_pylist()
    for gap in (None, [], np.nan, "", np.ma.masked_all(6)):
        assert_allclose(loaded.predict(first | {"text": gap}), expected[:1])
    assert_allclose(loaded.predict(second), expected[1:2])
    assert_allclose(loaded.predict(TABLE[:3].to_pydict()), expected)
    for bad in ({1, 2, 3, 4, 5, 6}, np.ones(6) * 1j, "[1, 2]", [[1]] * 6):
        with pytest.raises(ValueError, match="not a flat list of real numbers"):
            loaded.predict([second | {"text": bad}])
    inputs = {"text": np.where(GAPS[:, None], np.nan, VECTORS)[:3], "size": SIZES[:3]}
    inputs["kind"] = np.array(["a", "b", "a"], object)
    assert_allclose(loaded.predict(inputs), expected)
    to_onnx(loaded, tmp_path / "m.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, inputs)
    assert_allclose(found, expected, atol=1e-5)


def test_a_store_keeps_vectors_and_the_command_predicts_from_it(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ingest(read_dataset(parquet(tmp_path), target="y", ids="y"), "a.zarr")
    model.save("m")
    result = CliRunner().invoke(main, ["predict", "m", "a.zarr", "--out", "p.parquet"])
    assert result.exit_code == 0, result.output
    found = pd.read_parquet("p.parquet").sort_values(["y", "prediction"])
    expected = pd.DataFrame({"y": y, "prediction": model.predict(TABLE)})
    assert_allclose(found, expected.sort_values(["y", "prediction"]), 1e-6)


@pytest.mark.parametrize("row", [0, 1234])
def test_a_vector_of_another_length_is_named(model, row, tmp_path):
    table = TABLE.set_column(0, "text", [[*CELLS[:row], [1.0, 2.0], *CELLS[row + 1 :]]])
    problem = "column 'text' holds 2 numbers, but the column's vectors have 6"
    for X in (table, table.to_pandas(), table.to_pylist()):
        with pytest.raises(ValueError, match=f"Row {row} of {problem}"):
            MLPRegressor().fit(X, y)
        with pytest.raises(ValueError, match=f"Row {row} of {problem}"):
            model.predict(X)
    with pytest.raises(ValueError, match=f"a.parquet, row {row + 1:,}: {problem}"):
        read_dataset(parquet(tmp_path, table)).X.compute()


def test_lists_that_became_text_or_are_the_target_are_refused(tmp_path):
    with pytest.raises(ValueError, match="'text' holds lists of numbers as text"):
        MLPRegressor().fit(dd.from_pandas(TABLE.to_pandas(), 2), y)
    with pytest.raises(TypeError, match="holds lists"):
        read_dataset(parquet(tmp_path), target="text")
    with pytest.raises(ValueError, match="y holds lists"):
        MLPRegressor().fit(VECTORS, pd.Series(list(VECTORS)))


def test_a_column_with_no_vector_at_all_is_ignored_and_no_other(tmp_path):
    table = pa.table({"none": pa.nulls(ROWS, pa.list_(pa.float32())), "size": SIZES})
    ingest(read_dataset(parquet(tmp_path, table), target="y"), tmp_path / "a.zarr")
    stored = read_dataset(tmp_path / "a.zarr").X
    for X, target in ((table, SIZES), (stored, stored["size"])):
        assert MLPRegressor(**SMALL).fit(X, target).score(X, target) > 0.99

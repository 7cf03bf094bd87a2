"""A value means one thing, whichever way it arrives."""

import datetime
import warnings
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from daskmlp import CSVOptions, MLPClassifier, MLPRegressor, ingest, load, read_dataset
from daskmlp.export import to_onnx
from daskmlp.model.uses import uses

QUICK = {"hidden_layer_sizes": (16,), "random_state": 0}
ROWS = 1500


@pytest.fixture
def rng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(0)


def from_file(model, path):
    return np.asarray(model.predict(read_dataset(path, like=model.feature_kinds_).X).compute())


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_long_codes_survive_a_gap_that_makes_them_floats(rng, suffix):
    codes = 36_000_000_000 + rng.integers(50, size=ROWS)
    table = pd.DataFrame({"sku": codes, "y": codes % 2})
    table.to_csv("train.csv", index=False)
    data = read_dataset("train.csv", target="y", csv=CSVOptions(text="sku"))
    model = MLPClassifier(**QUICK).fit(data.X, data.y)
    later = table.assign(sku=table.sku.where(table.index > 0))
    getattr(later, f"to_{suffix}")(f"later.{suffix}", index=False)
    np.testing.assert_array_equal(from_file(model, f"later.{suffix}")[1:], table.y[1:])


def test_categories_that_a_csv_reader_would_change(rng):
    names = rng.choice(["NA", "New\N{NO-BREAK SPACE}York", "EU", None], ROWS)
    table = pd.DataFrame({"region": names, "other": 1.0})
    y = table.region.isin(["NA", "New\N{NO-BREAK SPACE}York"])
    table.to_csv("later.csv", index=False)
    np.testing.assert_array_equal(from_file(MLPClassifier(**QUICK).fit(table, y), "later.csv"), y)


def test_a_row_outside_the_bins_does_not_change_the_others(rng):
    def binned(ages):
        return pd.DataFrame({"age": pd.cut(ages, [0, 18, 65, 99])})

    ages = rng.integers(1, 99, ROWS)
    model = MLPClassifier(**QUICK).fit(binned(ages), ages > 18)
    assert model.predict(binned([5, 40, 200]))[:2].tolist() == [False, True]


@pytest.mark.parametrize("kind", ["number", "date"])
def test_objects_that_dask_turns_into_text(rng, kind):
    days = rng.integers(0, 900, ROWS)
    cells = [
        Decimal(int(n)) / 4 if kind == "number" else datetime.date.fromordinal(738_000 + n)
        for n in days
    ]
    frame = dd.from_pandas(pd.DataFrame({"x": cells, "y": days}), 3)
    model = MLPRegressor(**QUICK).fit(frame[["x"]], frame.y)
    assert model.feature_kinds_ == {"x": kind}
    assert model.score(frame[["x"]], frame.y) > 0.99


@pytest.mark.parametrize("mark", ".,")
def test_rows_of_text_as_a_dict_reader_gives_them(rng, mark):
    x = rng.normal(size=ROWS).round(2)
    rows = [{"x": ""}, {"x": "NA"}, *({"x": str(value).replace(".", mark)} for value in x[2:])]
    model = MLPRegressor(**QUICK).fit(rows, x)
    assert model.score(rows[2:], x[2:]) > 0.99


@pytest.mark.parametrize("form", [pl.DataFrame, pl.LazyFrame, pa.table])
def test_polars_and_arrow_columns_are_matched_by_name(rng, form):
    columns = {"a": rng.normal(size=ROWS), "b": rng.normal(size=ROWS), "k": ["u", "v"] * 750}
    y = columns["a"] > columns["b"]
    model = MLPClassifier(**QUICK).fit(form(columns), y)
    assert model.score(form(dict(reversed(columns.items()))), y) > 0.97


def test_zoned_dates_reach_onnx_as_the_docs_say(rng):
    moments = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(range(ROWS), "h")
    table = pd.DataFrame({"at": moments})
    model = MLPClassifier(**QUICK).fit(table, moments.hour < 12)
    to_onnx(model, "m.onnx")
    seconds = (pd.to_datetime(table["at"], utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    labels, _ = onnxruntime.InferenceSession("m.onnx").run(None, {"at": seconds.to_numpy()})
    np.testing.assert_array_equal(labels, model.predict(table))


def test_a_store_and_a_model_trained_on_remember_what_is_missing(rng):
    x = np.where(rng.random(ROWS) < 0.2, -999, rng.normal(size=ROWS))
    table = pd.DataFrame({"x": x, "y": np.abs(x) > 1})
    table.to_csv("d.csv", index=False)
    ingest(read_dataset("d.csv", target="y", csv=CSVOptions(missing="-999")), "d.zarr")
    store = read_dataset("d.zarr")
    MLPClassifier(**QUICK).fit(store.X, store.y).save("m")
    for model in (load("m"), load("m").partial_fit(table[["x"]], table.y)):
        marked, gap = model.predict_proba([{"x": -999}, {"x": None}])
        np.testing.assert_array_equal(marked, gap)


def test_a_column_that_is_said_to_be_text_stays_text(rng):
    codes = np.append(rng.integers(10_000, 10_040, ROWS).astype(str), "K1A0B1")
    pd.DataFrame({"zip": codes, "y": codes < "10020"}).to_csv("d.csv", index=False)
    data = read_dataset("d.csv", target="y", csv=CSVOptions(text=["zip"]))
    assert MLPClassifier(**QUICK).fit(data.X, data.y).feature_kinds_ == {"zip": "category"}


@pytest.mark.parametrize("source", ["frame", "csv", "store"])
def test_another_unit_than_in_training_is_refused(rng, source):
    x = rng.uniform(40, 90, ROWS).round(1)
    table = pd.DataFrame({"mass": [f"{n} kg" for n in x], "y": x})
    table.to_csv("kg.csv", index=False)
    table.replace("kg", "lb", regex=True).to_csv("lb.csv", index=False)
    ingest(read_dataset("kg.csv", target="y"), "kg.zarr")
    data = read_dataset("kg.csv" if source == "csv" else "kg.zarr", target="y")
    model = MLPRegressor(**QUICK).fit(
        *((table[["mass"]], x) if source == "frame" else (data.X, data.y))
    )
    assert (
        model.predict([{"mass": "50 kg"}])
        == model.predict([{"mass": 50}])
        == pytest.approx(50, abs=2)
    )
    with pytest.raises(ValueError, match="'mass' is in 'lb', but was in 'kg'"):
        model.predict({"mass": "50 lb"})
    with pytest.raises(ValueError, match="'mass' is in 'lb', but was in 'kg'"):
        from_file(model, "lb.csv")


@pytest.mark.parametrize("form", ["ms", "ns", "polars", "dollars"])
def test_targets_are_read_as_features_are(rng, form):
    seconds = rng.integers(1000, 9000, ROWS)
    y = pd.Series(pd.to_timedelta(seconds, "s"))
    others = {"polars": pl.from_pandas(y.to_frame("y")), "dollars": [f"${n:,}" for n in seconds]}
    model = MLPRegressor(**QUICK).fit(
        seconds[:, None], others[form] if form in others else y.dt.as_unit(form)
    )
    assert model.predict([[5000]]) == pytest.approx(5000, rel=0.05)


def test_times_of_day_match_between_libraries(rng):
    table = pd.DataFrame({"at": [datetime.time(8, 30), datetime.time(17)] * 200})
    model = MLPClassifier(**QUICK).fit(table, [0, 1] * 200)
    assert model.predict(pl.from_pandas(table[:2])).tolist() == [0, 1]


def test_repeated_sparse_entries_add_up(rng):
    X = rng.random((ROWS, 2))
    model = MLPRegressor(**QUICK).fit(scipy.sparse.csr_matrix(X), X.sum(1))
    repeated = scipy.sparse.csr_matrix(([40.0, 40.0], [0, 0], [0, 2]), shape=(1, 2))
    assert model.predict(repeated) == pytest.approx(model.predict(repeated.toarray()))


def test_a_column_that_was_empty_is_ignored_whatever_it_holds_later(rng):
    table = pd.DataFrame({"x": rng.normal(size=ROWS), "note": np.nan})
    model = MLPRegressor(**QUICK).fit(table, table.x)
    table.assign(note="call back").to_csv("later.csv", index=False)
    np.testing.assert_allclose(from_file(model, "later.csv"), model.predict(table), atol=1e-9)


def test_lost_values_are_reported_and_unique_ids_are_not(rng):
    shops = [f"shop {n}" for n in rng.integers(100, size=ROWS)]
    table = pd.DataFrame({"id": [f"row {n}" for n in range(ROWS)], "shop": shops})
    model = MLPRegressor(**QUICK).fit(table, rng.normal(size=ROWS))
    assert "ignored" in uses(model.to_model().encoding)["id"]
    with warnings.catch_warnings(action="error"):
        model.predict(table.assign(id="new " + table.id))
    with pytest.warns(UserWarning, match="'shop'.*only 7%"):
        model.predict(table.assign(shop=table.shop.where(table.index < 100, "S" + table.shop)))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"k": {0: "a", 1: "b"}}, "to_dict"),
        ({"k": {"a", "b"}}, "flat list"),
        ([{"k": "a"}, None], "every row"),
        (None, "must hold rows"),
    ],
)
def test_what_is_not_rows_is_refused(rows, message):
    model = MLPClassifier(**QUICK, max_epochs=1).fit({"k": ["a", "b"] * 20}, [0, 1] * 20)
    with pytest.raises(TypeError, match=message):
        model.to_model().predict(rows)

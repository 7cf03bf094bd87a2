"""Labels, columns and numbers as people have them."""

import datetime

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray
import zarr

from daskmlp import MLPClassifier, MLPRegressor, load

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
y = (X[:, 0] + X[:, 1] > 0).astype(int)


def classifier(**settings):
    return MLPClassifier((32,), **{"random_state": 0} | settings)


def regressor(**settings):
    return MLPRegressor((32,), **{"random_state": 0} | settings)


def table(rows=3000, seed=1):
    """Each column decides the target in its own way."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows) * 1e6),
            "count": pd.array(rng.integers(0, 3, rows), "Int64"),
            "flag": rng.random(rows) < 0.5,
            "colour": rng.choice(["red", "green", None], rows),
            "shop": pd.Categorical(rng.integers(0, 40, rows)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
        }
    )
    effects = [
        frame["size"].isna(),
        frame["count"] == 1,
        frame.flag,
        frame.colour.isna(),
        frame.shop.astype(int) % 2,
        frame.day.dt.day_of_week >= 5,
    ]
    return frame, sum(effect.astype(float) for effect in effects).rename("total")


@pytest.fixture(scope="module")
def table_model():
    return MLPRegressor((64,), random_state=0, max_epochs=30).fit(*table())


def test_every_kind_of_column_is_learned(table_model):
    assert table_model.score(*table(seed=2)) > 0.97
    assert list(table_model.feature_kinds_.values()) == ["number"] * 3 + ["category"] * 2 + ["date"]


def test_a_dask_frame_gives_the_same_model_and_keeps_its_index(table_model, anywhere):
    frame, target = table()
    frame.index = target.index = pd.RangeIndex(5000, 8000)
    lazy = dd.from_pandas(frame, npartitions=3)
    model = MLPRegressor((64,), random_state=0, max_epochs=30).fit(
        lazy, dd.from_pandas(target, npartitions=2)
    )
    predicted = model.predict(lazy)
    assert isinstance(predicted, dd.Series)
    expected = pd.Series(table_model.predict(frame), frame.index, name="prediction")
    pd.testing.assert_series_equal(predicted.compute(), expected, atol=0.05)


def test_columns_are_matched_by_name(table_model):
    frame, _ = table(50)
    reordered = frame[frame.columns[::-1]].assign(extra="ignored")
    np.testing.assert_array_equal(table_model.predict(reordered), table_model.predict(frame))
    with pytest.raises(ValueError, match=r"lacks the column.*'colour'"):
        table_model.predict(frame.drop(columns="colour"))
    with pytest.raises(ValueError, match="'size' must hold numbers"):
        table_model.predict(frame.assign(size="large"))


def test_a_category_is_the_same_whatever_its_type(table_model):
    frame, _ = table(50)
    expected = table_model.predict(frame)
    for dtype in (int, float, str):
        np.testing.assert_array_equal(table_model.predict(frame.astype({"shop": dtype})), expected)


def test_an_unseen_category_predicts_between_the_known_ones(table_model):
    frame, _ = table(200)
    even, odd, unseen = (table_model.predict(frame.assign(shop=s)).mean() for s in (2, 3, 999))
    assert even < unseen < odd


def test_ids_that_tell_nothing_do_not_drown_a_number_that_does():
    rows = 100_000
    frame = pd.DataFrame({"user": np.char.add("u", (np.arange(rows) % 25_000).astype(str))})
    frame["x"] = RNG.normal(size=rows)
    model = classifier(max_epochs=2).fit(frame, frame.x > 0)
    assert model.score(frame.assign(x=-frame.x), frame.x < 0) > 0.97


def arrays(tmp_path):
    yield da.from_array(X, (100, 3))
    yield zarr.create_array(tmp_path / "X.zarr", data=X, chunks=(64, 4))
    yield xarray.DataArray(X.reshape(600, 2, 2))
    yield xarray.DataArray(X).chunk(250)
    yield X.tolist()


def test_every_array_type_gives_the_same_model(tmp_path):
    expected = classifier().fit(X, y).predict_proba(X)
    for features in arrays(tmp_path):
        predicted = classifier().fit(features, y).predict_proba(features)
        assert isinstance(predicted, da.Array) == (getattr(features, "chunks", None) is not None)
        np.testing.assert_allclose(np.asarray(predicted), expected, rtol=1e-9)


def test_sparse_blocks():
    counts = scipy.sparse.random(2000, 300, 0.05, "csr", random_state=0) * 1000
    labels = np.asarray(counts[:, :20].sum(axis=1)).ravel() > 0
    blocks = da.from_array(counts, (500, 300), asarray=False)
    model = classifier().fit(blocks, labels)
    assert model.score(blocks, labels) > 0.9
    np.testing.assert_allclose(
        model.predict_proba(blocks).compute(), model.predict_proba(counts.toarray())
    )


def test_an_empty_chunk_keeps_its_place_in_predictions():
    model = classifier().fit(X, y)
    lazy = model.predict(da.from_array(X[:10], ((5, 0, 5), 4)))
    assert lazy.chunks == ((5, 0, 5),)
    np.testing.assert_array_equal(lazy.compute(), model.predict(X[:10]))


@pytest.mark.parametrize(
    "names",
    [
        np.array(["no", "yes"]),
        np.array(["no", "yes"], dtype=object),
        np.array([b"no", b"yes"]),
        np.array([False, True]),
        np.array([-7, 2**60 + 1]),
        np.array([1.0, 2.0], "float32"),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
    ],
    ids=lambda names: str(names.dtype),
)
def test_labels_of_any_type_come_back_with_early_stopping_and_from_a_file(names, tmp_path):
    model = classifier().fit(X, names[y])
    assert any(record["validation_loss"] for record in model.history_)
    assert model.predict(X).dtype == names.dtype
    model.save(tmp_path / "model")
    for found in (model, load(tmp_path / "model")):
        assert np.mean(found.predict(X) == names[y]) > 0.95
        assert found.score(X, names[y]) > 0.95


def test_a_class_only_in_the_last_chunk(monkeypatch):
    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 100)
    labels = np.r_[y[:570], [2] * 30]
    features = np.c_[X, labels == 2]
    model = classifier().fit(da.from_array(features, 100), da.from_array(labels, 100))
    assert model.classes_.tolist() == [0, 1, 2]
    assert (model.predict(features[570:]) == 2).all()


def test_multi_label_targets():
    labels = (X[:, :3] > 0).astype(int)
    model = classifier().fit(X, labels)
    assert model.predict_proba(X).shape == (600, 3)
    assert np.mean(model.predict(X) == labels) > 0.97


@pytest.mark.parametrize("spoil", ["outliers", "units", "offset", "near constant"])
def test_awkward_numbers_do_no_harm(spoil):
    features = X.copy()
    if spoil == "outliers":
        features[::100, 0] = 1e30
    elif spoil == "units":
        features *= [1e-12, 1e12, 1, 1e30]
    elif spoil == "offset":
        features += 1.7e12
    else:
        features[:, 2], features[:, 3] = 5, np.where(np.arange(600) == 7, 1e-9, 0)
    model = classifier().fit(features, y)
    if spoil == "near constant":
        features[:, 2], features[::2, 3] = RNG.normal(size=600) * 1e6, 1e-10
    assert model.score(features, y) > 0.95


def test_targets_of_any_scale_and_number():
    targets = np.c_[X[:, 0] * 1e-6, X[:, 1] * 1e6 + 1e9, np.full(600, 7.0)]
    predicted = regressor().fit(X, targets).predict(X)
    assert (abs(predicted - targets).mean(axis=0) < [0.1e-6, 0.1e6, 1e-6]).all()


@pytest.mark.parametrize(
    ("given", "returned"), [("float32", "float32"), ("float64", "float64"), ("int8", "float32")]
)
def test_predictions_follow_the_inputs_precision(given, returned):
    model = regressor().fit(X, X[:, 0])
    assert model.predict(X.astype(given)).dtype == returned
    lazy = model.predict(da.from_array(X.astype(given)))
    assert lazy.dtype == lazy.compute().dtype == returned


def with_value(values, value, dtype=None):
    values = np.array(values, dtype)
    values[7] = value
    return values


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (classifier(), (X, with_value(y, np.nan, float)), r"label is missing .* row 7"),
        (classifier(), (X, with_value(y.astype(str), None, object)), "label is missing"),
        (classifier(), (X, with_value(y, "a", object)), "mixed types"),
        (classifier(), (X, np.zeros(600)), "one class only"),
        (classifier(), (X, X[:, 0]), "continuous.*Use MLPRegressor"),
        (classifier(), (X, y, with_value(np.ones(600), -1)), "sample_weight is negative in row 7"),
        (classifier(), (np.ones((10_001, 1)), np.arange(10_001)), "more than 10,000 classes"),
        (classifier(), (da.zeros((5, 300_000)), y[:5]), "from 1 to 200,000"),
        (
            classifier(),
            (da.from_array(with_value(X, np.inf), 5), y),
            r"infinity in row 7 \(chunk 1\)",
        ),
        (classifier(), (X, y, None, (X, y + 5)), r"does not know: \[[56], [56]\]"),
        (
            classifier(),
            (pd.DataFrame({"a": with_value(X[:, 0].astype(str), "n.a.")}), y),
            "'a'.*'n.a.'",
        ),
        (classifier(preprocess=False), (with_value(X, np.nan), y), "preprocess=True"),
        (classifier(class_weight={3: 1}), (X, y), "class_weight must map classes"),
        (classifier(dropout=1), (X, y), "dropout must be .* below 1 or 'auto'"),
        (regressor(), (X, np.array(["a", "b"])[y]), "Use MLPClassifier"),
        (regressor(loss="poisson"), (X, X[:, 0]), "not negative"),
    ],
)
def test_bad_input_is_named(model, data, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data)
    assert not hasattr(model, "model_")


RESHUFFLES = {
    "merge": lambda frame: frame.merge(dd.from_pandas(pd.DataFrame({"key": range(50)}), 5)),
    "set_index": lambda frame: frame.set_index("key"),
    "sort_values": lambda frame: frame.sort_values("key"),
    "shuffle": lambda frame: frame.shuffle("key"),
}


@pytest.mark.parametrize("operation", RESHUFFLES)
def test_rows_keep_their_labels_through_dasks_shuffles(operation, anywhere):
    frame = pd.DataFrame(
        {"a": np.sign(X[:, 0]), "key": RNG.integers(50, size=600), "y": X[:, 0] > 0}
    )
    moved = RESHUFFLES[operation](dd.from_pandas(frame, 6))
    assert classifier().fit(moved[["a"]], moved.y).score(moved[["a"]], moved.y) == 1


def test_arrays_from_a_disk_shuffle_are_refused():
    moved = dd.from_pandas(pd.DataFrame({"a": X[:, 0], "y": y}), 6).shuffle("a")
    with pytest.raises(ValueError, match="disk shuffle"):
        classifier().fit(moved[["a"]].values, moved.y.values)


def test_a_moment_is_the_same_in_any_time_zone(table_model):
    frame, _ = table(50)
    tokyo = frame.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    np.testing.assert_array_equal(
        table_model.predict(frame.assign(day=tokyo)), table_model.predict(frame)
    )


def test_categories_survive_spaces_letter_case_and_leading_zeros(table_model):
    frame, _ = table(50)
    respelled = frame.assign(
        colour=" " + frame.colour.str.upper(), shop=frame.shop.astype(str).str.zfill(3)
    )
    np.testing.assert_array_equal(table_model.predict(respelled), table_model.predict(frame))
    with pytest.warns(UserWarning, match=r"'colour' holds .* none of the values"):
        table_model.predict(frame.assign(colour=["rot", "grün"] * 25))


def test_target_columns_are_matched_and_returned_by_name():
    targets = pd.DataFrame({"p": X[:, 0], "q": 100 * X[:, 1]})
    model = regressor().fit(X, targets, validation_data=(X, targets[["q", "p"]]))
    assert model.score(X, targets[["q", "p"]]) == model.score(X, targets) > 0.95
    assert list(model.predict(dd.from_array(X)).compute()) == ["p", "q"]
    assert list(classifier().fit(X, y).predict_proba(dd.from_array(X)).compute()) == ["0", "1"]


def test_masked_values_are_missing():
    model = classifier().fit(X, y)
    masked = np.ma.masked_equal([[-9999, 0, 0, 0]], -9999)
    np.testing.assert_array_equal(
        model.predict_proba(masked), model.predict_proba([[np.nan, 0, 0, 0]])
    )

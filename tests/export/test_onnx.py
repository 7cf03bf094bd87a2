import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daskmlp import MLPArchitecture, MLPClassifier, MLPRegressor, MultilayerPerceptron, load
from daskmlp.export import to_onnx
from daskmlp.export.tracing import Graph
from daskmlp.model.activations import ACTIVATIONS
from daskmlp.model.calendar import date_parts

QUICK = {"hidden_layer_sizes": (8,), "max_epochs": 3, "batch_size": 64, "random_state": 0}
X = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)


@pytest.fixture
def exported(tmp_path):
    def export(model, **options):
        to_onnx(model, tmp_path / "model.onnx", **options)
        return onnxruntime.InferenceSession(tmp_path / "model.onnx")

    return export


def perceptron(activation, dtype="float32"):
    architecture = MLPArchitecture(3).with_layer(5, activation).with_layer(2, activation, False)
    parameters = architecture.initial_parameters(np.random.default_rng(0))
    return MultilayerPerceptron(architecture, parameters, dtype)


def seconds(dates):
    return (dates - pd.Timestamp(0)).dt.total_seconds().to_numpy()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-12)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation(exported, activation, dtype, tolerance):
    model = perceptron(activation, dtype)
    session, rows = exported(model), np.r_[X, 30 * X[:5]].astype(dtype)
    for some in (rows, rows[:1], rows[:0]):
        (output,) = session.run(["output"], {"X": some})
        assert_allclose(output, model.apply(some), tolerance, tolerance, strict=True)


def test_a_table_with_everything(exported, tmp_path):
    rng, n = np.random.default_rng(0), 600
    frame = pd.DataFrame(
        {
            "colour": rng.choice(["red", "grün", None], n),
            "size": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "day": pd.Timestamp("2023-06-01") + pd.to_timedelta(rng.integers(0, 9e7, n), "s"),
            "label": 1.7e9 + rng.normal(size=n),
            "shop": rng.choice([f"shop {i}" for i in range(30)], n),
            "constant": 1.0,
        }
    )
    y = np.where(frame["size"] > 0, "large", np.where(frame["colour"] == "red", "röd", "other"))
    MLPClassifier(**QUICK, embeddings=True).fit(frame, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    curves, horizons, flags, ids = model.model_.architecture.embedding
    assert (curves.columns, len(horizons.flags)) == (6, 1)
    assert (flags.counts, ids.counts) == ((3, 0), (30,))

    frame.loc[:3, "size"] = [9.0, -400.0, 1e30, -1e30]
    frame.loc[4, ["colour", "shop", "constant"]] = ["unseen", "unseen", 5.0]
    frame.loc[5, ["day", "label", "shop"]] = [pd.NaT, np.nan, None]
    inputs = {name: frame[name].to_numpy() for name in ("size", "label", "constant")}
    inputs |= {name: frame[name].fillna("").to_numpy(object) for name in ("colour", "shop")}
    inputs["day"] = seconds(frame["day"])
    session = exported(model)
    labels, probabilities = session.run(["label_", "probabilities"], inputs)
    assert_allclose(probabilities, model.predict_proba(frame), atol=2e-5)
    assert labels.tolist() == model.predict(frame).tolist()
    about = session.get_modelmeta().custom_metadata_map
    assert json.loads(about["classes"]) == ["large", "other", "röd"]
    assert json.loads(about["columns"]) == list(frame.columns)


def test_a_table_of_categories_alone(exported):
    frame = pd.DataFrame({"kind": pd.Categorical([1, 2, 3] * 100)})
    model = MLPRegressor(**QUICK).fit(frame, X[:, 0])
    (found,) = exported(model).run(None, {"kind": frame["kind"].astype(str).to_numpy(object)})
    assert_allclose(found, model.predict(frame), atol=1e-5)


def test_the_calendar_agrees_with_pandas_for_centuries():
    dates = pd.Series(pd.date_range("1696-01-01", "2204-01-01", freq="23h7min1s"))
    graph = Graph(["t"])
    parts = date_parts(graph.input("t", np.float64))
    model = graph.finish("dates", {f"part{i}": part for i, part in enumerate(parts)})
    given = dates.to_numpy("datetime64[s]").astype(np.float64)
    found = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"t": given})
    hours = (dates - dates.dt.normalize()).dt.total_seconds() / 3600
    expected = np.c_[given / 86_400, dates.dt.day_of_year - 1, dates.dt.day_of_week, hours]
    assert_allclose(np.transpose(found), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "y",
    [X[:, 0] > 0, np.where(X[:, 0] > 0, 7, -3), np.sign(X[:, 0]), (X[:, :2] > 0).astype(int)],
    ids=["booleans", "integers", "floats", "multi-label"],
)
def test_labels_keep_their_type(exported, y):
    model = MLPClassifier(**QUICK).fit(X, y)
    labels, probabilities = exported(model).run(["label", "probabilities"], {"X": X})
    assert_array_equal(labels, model.predict(X), strict=True)
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (50 * X[:, :2] + 9, {}),
        (np.exp(X[:, 0]), {"loss": "poisson"}),
        (X[:, 0], {"preprocess": False}),
    ],
    ids=["two targets", "poisson", "unprepared"],
)
def test_regressors(exported, y, settings):
    model = MLPRegressor(**QUICK, **settings).fit(X, y)
    (found,) = exported(model).run(["prediction"], {"X": X})
    assert_allclose(found, model.predict(X), 1e-4, 1e-4, strict=True)


def test_float64_keeps_the_digits_of_large_values(exported):
    rows = 1e9 + X.astype(np.float64)
    model = MLPRegressor(**QUICK).fit(rows, rows[:, 0])
    (found,) = exported(model, dtype="float64").run(None, {"X": rows})
    assert_allclose(found, model.predict(rows), rtol=0, atol=1e-4)


def test_refusals_name_the_cause_and_keep_the_old_file(tmp_path):
    def wobble(x):
        return x

    path = tmp_path / "model.onnx"
    path.write_bytes(b"old")
    dated = MLPClassifier(**QUICK).fit(X, (X[:, 0] > 0).astype(int).astype("datetime64[D]"))
    for model, message in [
        (perceptron(wobble), "activation 'wobble' of layer 0"),
        (dated, "labels of type datetime64"),
        (MLPClassifier(), "MLPClassifier is not fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_onnx(model, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]

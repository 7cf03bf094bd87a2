"""`Model`: one file, and the same predictions from every form of the same rows."""

import datetime
import pickle
import subprocess
import sys
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daskmlp import (
    CSVOptions,
    MLPArchitecture,
    MLPClassifier,
    MLPRegressor,
    Model,
    MultilayerPerceptron,
    load,
    read_dataset,
)

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "age": np.where(RNG.random(400) < 0.1, np.nan, RNG.integers(18, 80, 400)),
        "plan": RNG.choice(["basic", "plus", None], 400),
        "member": RNG.random(400) < 0.5,
        "joined": pd.Timestamp("2023-01-01") + pd.to_timedelta(RNG.integers(0, 9e3, 400), "h"),
    }
)
LABELS = pd.Series(np.where((TABLE.age > 50) | (TABLE.plan == "plus"), "yes", "no"), name="stays")
ROW = {"age": 41, "plan": "plus", "member": True, "joined": datetime.datetime(2023, 5, 6, 7)}


@pytest.fixture(scope="module")
def estimator():
    return MLPClassifier((16,), embeddings=True, random_state=0).fit(TABLE, LABELS)


@pytest.fixture(scope="module")
def path(estimator, tmp_path_factory):
    estimator.save(path := tmp_path_factory.mktemp("model") / "model.safetensors")
    return path


FORMS = {
    "frame": lambda table: table,
    "records": lambda table: table.to_dict("records"),
    "lists": lambda table: table.to_dict("list"),
    "arrays": lambda table: {name: column.to_numpy() for name, column in table.items()},
    "series": lambda table: dict(table.items()),
    "Arrow": pa.table,
    "Arrow-backed": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "Dask": lambda table: dd.from_pandas(table, 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_predicts_the_same_by_name(estimator, path, form):
    rows = FORMS[form](TABLE[TABLE.columns[::-1]].assign(extra="ignored"))
    for model in (Model.load(path), estimator):
        assert_allclose(np.asarray(model.predict_proba(rows)), estimator.predict_proba(TABLE))
        assert np.mean(np.asarray(model.predict(rows)) == LABELS) > 0.95


@pytest.mark.parametrize("form", FORMS)
def test_every_form_trains_the_same(estimator, form):
    other = MLPClassifier(**estimator.get_params()).fit(FORMS[form](TABLE), LABELS)
    assert other.feature_kinds_ == estimator.feature_kinds_
    assert_array_equal(other.model_.parameters, estimator.model_.parameters)


@pytest.mark.parametrize(
    "cells",
    [
        {"age": "41", "plan": " PLUS", "member": "true", "joined": "2023-05-06T07:00"},
        {"age": Decimal(41), "member": 1, "joined": "2023-05-06T09:00:00+02:00"},
        {"age": np.float32(41), "joined": np.datetime64("2023-05-06T07:00:00.5")},
        {"joined": pd.Timestamp("2023-05-06 16:00", tz="Asia/Tokyo")},
        {"joined": "2023/5/6 07:00"},
    ],
)
def test_a_cell_means_the_same_however_it_is_spelled(path, cells):
    model = Model.load(path)
    assert_array_equal(model.predict_proba(ROW | cells), model.predict_proba([ROW]))


@pytest.mark.parametrize("gap", [np.nan, pd.NA, pd.NaT, "", "NA"])
def test_every_gap_is_none(path, gap):
    model = Model.load(path)
    expected = model.predict_proba(dict.fromkeys(ROW))
    assert_array_equal(model.predict_proba(dict.fromkeys(ROW, gap)), expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"Age": 41, "plan": "plus"}, "lacks the column.*'age'"),
        ([ROW, {"age": 41}], "Row 1 lacks the column 'plan'.*Give None"),
        (ROW | {"age": "old"}, "'age' must hold numbers.*'old'"),
        (ROW | {"joined": "01/02/2024"}, "'joined' must hold dates.*'01/02/2024'"),
        (ROW | {"joined": 20240102}, "'joined' must hold dates"),
        (ROW | {"age": [41, 42]}, "lists of one length"),
    ],
)
def test_bad_dictionaries_are_named(path, rows, message):
    with pytest.raises(ValueError, match=message):
        Model.load(path).predict(rows)


def test_no_rows_give_no_predictions(path):
    assert Model.load(path).predict_proba([]).shape == (0, 2)


def test_a_model_of_an_array_refuses_names_and_a_regressor_probabilities():
    model = MLPRegressor((2,), max_epochs=1).fit(np.eye(3), [1, 2, 3]).to_model()
    with pytest.raises(ValueError, match="trained on an array"):
        model.predict({"a": 1, "b": 2, "c": 3})
    with pytest.raises(ValueError, match="Only a classifier"):
        model.predict_proba(np.eye(3))


def test_serving_imports_nothing_heavy(estimator, path):
    row = ROW | {"joined": "2023-05-06 07:00"}
    script = f"""
import sys, daskmlp
model = daskmlp.Model.load({str(path)!r})
print(model.predict({row})[0], model.predict_proba([{row}])[0, 1], *sys.modules)
"""
    label, share, *modules = subprocess.check_output(
        [sys.executable, "-c", script], text=True
    ).split()
    assert (label, float(share)) == ("yes", pytest.approx(estimator.predict_proba(ROW)[0, 1]))
    assert not {"jax", "dask", "pandas", "scipy", "sklearn", "pyarrow"} & set(modules)


def test_saving_and_pickling_lose_nothing(estimator, path, tmp_path):
    pickle.loads(pickle.dumps(Model.load(path))).save(tmp_path / "again")
    again = load(tmp_path / "again")
    assert (again.get_params(), again.history_) == (estimator.get_params(), estimator.history_)
    assert again.to_model().schema == estimator.to_model().schema
    for states in zip(
        again._record.snapshot.states, estimator._record.snapshot.states, strict=True
    ):
        assert_array_equal(*(state.moments for state in states))


def test_a_perceptrons_file_is_a_model_too(tmp_path):
    architecture = MLPArchitecture(2).with_layer(2, "softmax", bias=False)
    MultilayerPerceptron(architecture, [1, 0, 0, 1]).save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert model.predict([[3, 1], [1, 3]]).tolist() == [0, 1]
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").architecture == architecture


def test_the_schema_keeps_what_the_reader_was_told(tmp_path):
    table = TABLE.assign(zip=np.arange(400) % 30 + 100, stays=LABELS)
    table.to_csv(tmp_path / "a.csv", index=False, na_rep="-999")
    options = CSVOptions(missing="-999", text="zip")
    data = read_dataset(tmp_path / "a.csv", target="stays", csv=options)
    MLPClassifier((4,), max_epochs=1).fit(data.X, data.y).save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert [(column.name, column.kind, column.role) for column in model.schema.columns[-2:]] == [
        ("zip", "category", "feature"),
        ("stays", "category", "target"),
    ]
    coded, plain = (ROW | {"age": gap, "plan": gap, "zip": 101} for gap in (-999, None))
    assert_array_equal(model.predict_proba(coded), model.predict_proba(plain))

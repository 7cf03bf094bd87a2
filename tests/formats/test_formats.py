"""Files that a release wrote must open in every later one. Never write these again."""

import importlib.util
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daskmlp import MLPClassifier, Model, load, read_dataset
from daskmlp.cli import main
from daskmlp.estimators import recipe
from daskmlp.model.storage import VERSIONS

HERE = Path(__file__).parent / "version-1"
ROWS = np.arange(300)
TABLE = pd.DataFrame(
    {
        "size": np.where(ROWS % 10, ROWS % 37, np.nan),
        "colour": np.array(["red", "green", "blue"])[ROWS % 3],
        "shop": [f"s{row % 20}" for row in ROWS],
        "day": np.datetime64("2024-01-01") + ROWS.astype("timedelta64[D]"),
    }
)
LABELS = np.where(ROWS % 3, "no", "yes")
SETTINGS = {"hidden_layer_sizes": (4,), "embeddings": True, "replicas": 2, "random_state": 0}

spec = importlib.util.spec_from_file_location("cases", HERE.with_name("cases.py"))
spec.loader.exec_module(cases := importlib.util.module_from_spec(spec))


ALL = range(1, max(VERSIONS.values()) + 1)


@pytest.fixture(params=ALL, ids="version-{}".format)
def kept(request):
    """A version's folder, and what the release that wrote it predicted."""
    folder = HERE.with_name(f"version-{request.param}")
    return folder, np.load(folder / "expected.npz")


def in_each_version(names):
    pairs = [(v, name) for v in ALL for name in names if v > 1 or name not in cases.SINCE_2]
    return pytest.mark.parametrize(("kept", "name"), pairs, indirect=["kept"])


def _given(estimator):
    defaults = type(estimator)().get_params()
    return {
        name: value for name, value in estimator.get_params().items() if value != defaults[name]
    }


@in_each_version(cases.MODELS)
def test_a_model_predicts_as_it_did_and_trains_on(kept, name, tmp_path):
    (folder, expected), (estimator, arguments) = kept, cases.MODELS[name]
    functions = {"snake": cases.snake}
    Model.load(folder / f"model-{name}.safetensors", functions).save(tmp_path / "again")
    for path in (folder / f"model-{name}.safetensors", tmp_path / "again"):
        model = load(path, functions)
        # A setting that was left alone keeps the default of its release.
        assert _given(estimator).items() <= model.get_params().items()
        assert_allclose(cases.outputs(model, arguments[0]), expected[f"model-{name}"], 1e-5, 1e-7)
    # Training on follows today's rules, from the weights and the optimizer's state in the file.
    (before, *_), steps = model._record.snapshot.states, model.history_[-1]["step"]
    model.set_params(warm_start=True, early_stopping=False, learning_rate_init=1e-9).fit(*arguments)
    after = model._record.snapshot.states[0]
    assert after.counters[0] - before.counters[0] == model.history_[-1]["step"] - steps
    assert_allclose(after.parameters, before.parameters, atol=1e-5)


@in_each_version(cases.CHECKPOINTS)
def test_a_checkpoint_ends_as_it_would_have_whatever_the_rules_are_now(
    kept, name, tmp_path, monkeypatch
):
    folder, expected = kept
    if name == "optax" and folder != HERE and not jax.__version__.startswith("0.10."):
        pytest.skip("An Optax optimizer is known by its program, which changes with JAX.")
    monkeypatch.setattr(recipe.Recipe, "choose", None)
    (tmp_path / "fit").mkdir()
    shutil.copy(
        folder / f"checkpoint-{name}.safetensors", tmp_path / "fit/checkpoint-000001.safetensors"
    )
    seen = []
    model = cases.fit(name, tmp_path, seen.append).model_
    assert seen[0].iteration == cases.STOPPED_AT + 1
    assert_allclose(model.parameters, expected[f"checkpoint-{name}"], atol=2e-3)


def test_a_model_of_the_command_remembers_how_its_file_was_read(kept, tmp_path):
    folder, expected = kept
    model, out = str(folder / "model-command.safetensors"), str(tmp_path / "out.parquet")
    csv = cases.coded_csv(tmp_path / "coded.csv")
    main(["predict", model, csv, "--probabilities", "--out", out], standalone_mode=False)
    assert_allclose(pd.read_parquet(out)["probability_yes"][:12], expected["model-command"], 1e-5)
    assert load(model).csv_options_ == {"missing": ["-999"], "text": ["zip"]}


def test_a_store_of_arrays(kept):
    data = read_dataset(kept[0] / "arrays.zarr")
    rows = data.ids.compute()["key"].to_numpy()
    assert sorted(rows) == [0, 1, 2, 3, 4]
    assert_allclose(data.X, cases.X[rows])
    assert_array_equal(data.y, cases.SIGNS[rows])
    assert_array_equal(data.sample_weight, rows / 2)


def test_a_store_of_vectors():
    table = read_dataset(HERE.with_name("version-2") / "vectors.zarr").X.compute()
    assert_array_equal(table.sort_values("key")["vector"].tolist(), cases.X[:5])


def test_a_version_1_perceptron():
    model = load(HERE / "perceptron-1.safetensors")
    assert model.apply([[0, 0], [0, 1], [1, 0], [1, 1]]).ravel().tolist() == [0, 1, 1, 0]


def test_a_version_1_classifier():
    model = load(HERE / "classifier-1.safetensors")
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.predict_proba(TABLE[:3])[:, 1] == pytest.approx(
        [0.997604, 0.00100967, 0.000918235], rel=1e-4
    )
    assert model.set_params(warm_start=True).fit(TABLE, LABELS).score(TABLE, LABELS) == 1


def test_a_version_1_regressor():
    model = load(HERE / "regressor-1.safetensors")
    assert model.predict(ROWS[:3, None] * 50) == pytest.approx(
        [2.40263, 4.38567, 8.43084], rel=1e-4
    )


def test_a_version_1_checkpoint(tmp_path):
    shutil.copy(HERE / "checkpoint-1.safetensors", tmp_path / "checkpoint-000001.safetensors")
    seen = []
    model = MLPClassifier(**SETTINGS, checkpoint=tmp_path, callbacks=seen.append).fit(TABLE, LABELS)
    assert seen[0].iteration == 6
    assert model.score(TABLE, LABELS) == 1

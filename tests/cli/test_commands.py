import importlib.util
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import zarr
from click.testing import CliRunner

import daskmlp
from daskmlp.cli import main, train

QUICK = ["--hidden-layer-sizes", "16", "--seed", "0"]


def run(*arguments, code=0, **options):
    result = CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False, **options
    )
    assert result.exit_code == code, result.output
    return result


def metrics(*arguments):
    return json.loads(run("evaluate", *arguments, "--json").stdout)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": [f"{i:05d}" for i in range(1500)], "x": rng.normal(size=1500).round(3)}
    )
    table["town"] = rng.choice(["Ely", "Rye"], 1500)
    table["price"] = 10 * table.x + 5 * (table.town == "Ely")
    table["sold"] = np.where(table.price > 2, "yes", "no")
    table[["id", "x", "town", "sold"]].to_csv("sales.csv", index=False)
    table[["x", "town", "price"]].to_parquet("prices.parquet")
    group = zarr.open_group("images.zarr", mode="w")
    images = rng.integers(0, 255, (1500, 3, 3), "uint8")
    group.create_array("X", data=images, chunks=(400, 3, 3))
    group.create_array("y", data=images[:, 0].argmax(axis=1))
    return table


def test_from_a_csv_file_to_predictions(table):
    run("train", "sales.csv", "--target", "sold", "--ignore", "id", "--out", "model", *QUICK)
    assert metrics("model", "sales.csv")["accuracy"] > 0.97
    assert "actual \\ predicted" in run("evaluate", "model", "sales.csv").stdout
    run("predict", "model", "sales.csv", "--out", "out.csv", "--id", "id", "--probabilities")
    written = pd.read_csv("out.csv", dtype={"id": str})
    assert list(written) == ["id", "prediction", "probability_no", "probability_yes"]
    assert written.id.tolist() == table.id.tolist()
    np.testing.assert_allclose(
        written.probability_yes, daskmlp.load("model").predict_proba(table)[:, 1]
    )
    facts = json.loads(run("inspect", "model", "--json").stdout)
    assert (facts["classes"], facts["features"]) == (
        ["no", "yes"],
        {"x": "number", "town": "category"},
    )


def test_a_model_from_an_ingested_store_predicts_from_the_raw_file():
    run("ingest", "prices.parquet", "--target", "price", "--out", "store.zarr")
    output = run("train", "store.zarr", "--out", "model", "--validation", "prices.parquet", *QUICK)
    assert "MLPRegressor" in output.stdout
    assert metrics("model", "prices.parquet")["r2"] > 0.98


@pytest.mark.parametrize("place", ["embedded", "workers", "flag", "variable"])
def test_zarr_anywhere(place, cluster):
    flags = {"workers": ["--workers", "1"], "flag": ["--scheduler", cluster.scheduler_address]}.get(
        place, []
    )
    env = {"DASK_SCHEDULER_ADDRESS": cluster.scheduler_address} if place == "variable" else {}
    tasks_before = cluster.scheduler.n_tasks
    run("train", "images.zarr", "--out", "model", *QUICK, *flags, env=env)
    assert (cluster.scheduler.n_tasks > tasks_before) == (place in ("flag", "variable"))
    run("predict", "model", "images.zarr", "--out", "out.zarr")
    assert (
        np.mean(zarr.open("out.zarr")["prediction"][:] == zarr.open("images.zarr")["y"][:]) > 0.93
    )


def test_training_from_and_saving_to_object_storage(s3, table, cluster):
    table[["x", "price"]].to_parquet(f"{s3}/data.parquet")
    run("train", f"{s3}/data.parquet", "--target", "price", "--out", f"{s3}/model", *QUICK,
        "--checkpoint", f"{s3}/fit", "--scheduler", cluster.scheduler_address)  # fmt: skip
    assert metrics(f"{s3}/model", f"{s3}/data.parquet")["r2"] > 0.9


def test_a_trainers_network_works_too():
    architecture = daskmlp.MLPArchitecture(9).with_layer(3, "softmax", bias=False)
    daskmlp.MultilayerPerceptron(architecture, np.eye(3, 9).ravel()).save("model")
    assert metrics("model", "images.zarr")["accuracy"] == 1
    assert "9 → 3 softmax" in run("inspect", "model").stdout
    if not importlib.util.find_spec("jax_plugins"):
        assert "no GPU" in run("evaluate", "model", "images.zarr", "--device", "gpu", code=2).stderr


def test_a_missing_value_code_is_remembered(table):
    table.loc[::10, "x"] = np.nan
    table[["x", "sold"]].to_csv("coded.csv", index=False, na_rep="-200")
    run("train", "coded.csv", "--target", "sold", "--missing", "-200", "--out", "model", *QUICK)
    run("predict", "model", "coded.csv", "--out", "out.parquet", "--probabilities")
    expected = daskmlp.load("model").predict_proba(table)[:, 1]
    np.testing.assert_allclose(pd.read_parquet("out.parquet").probability_yes, expected)


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        ([1, 2, 5], "MLPClassifier"),
        ([0.5, 1], "MLPRegressor"),
        (range(18, 90), "MLPRegressor"),
        (range(50), "--task"),
    ],
)
def test_the_task_is_told_from_the_target(values, outcome):
    pd.DataFrame({"x": range(200), "t": np.resize(values, 200)}).to_csv("t.csv", index=False)
    arguments = ["train", "t.csv", "--target", "t", "--out", "model", "--max-epochs", 1, *QUICK]
    assert outcome in run(*arguments, code=2 if outcome == "--task" else 0).output


def test_every_plain_setting_is_a_flag():
    settings = {*daskmlp.MLPClassifier().get_params(), *daskmlp.MLPRegressor().get_params()}
    assert settings - {parameter.name for parameter in train.params} == {
        "callbacks",
        "verbose",
        "warm_start",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "nowhere.csv", "--target", "sold", "--out", "model"], "nowhere.csv"),
        (["train", "sales.csv", "--out", "model"], "using --target"),
        (["train", "sales.csv", "--target", "sold", "--out", "no/model"], "cannot be written"),
        (["train", "sales.csv", "--target", "sold", "--out", "prices.parquet"], "--overwrite"),
        (["train", "images.zarr", "--out", "model", "--batch-size", "0"], "--batch-size must be"),
        (["train", "images.zarr", "--out", "model", "--learning-rate", "1e6"], "diverged"),
        (["inspect", "sales.csv"], "not a daskmlp model"),
    ],
)
def test_bad_input_has_its_exit_code_and_writes_nothing(arguments, message, tmp_path):
    before = sorted(tmp_path.iterdir())
    assert message in run(*arguments, code=2).stderr
    assert sorted(tmp_path.iterdir()) == before


def test_an_absent_scheduler_is_worth_retrying():
    run(
        "train",
        "images.zarr",
        "--out",
        "model",
        "--scheduler",
        "127.0.0.1:1",
        "--worker-timeout",
        0.5,
        code=1,
    )


def test_sigterm_leaves_a_model_and_the_same_command_finishes_the_fit(tmp_path):
    arguments = [
        "train",
        "images.zarr",
        "--out",
        "model",
        *QUICK,
        "--max-epochs",
        "100",
        "--local-iterations",
        "1",
    ]
    arguments += [
        "--batch-size",
        "750",
        "--replicas",
        "1",
        "--checkpoint",
        "fit",
        "--no-early-stopping",
    ]
    process = subprocess.Popen(
        [sys.executable, "-m", "daskmlp", *arguments, "--checkpoint-interval", "0"]
    )
    while process.poll() is None and not list(tmp_path.glob("fit/checkpoint-00001?.safetensors")):
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 130
    assert 0 < len(daskmlp.load("model.interrupted").history_) < 200
    assert not (tmp_path / "model").exists()
    for _ in range(2):
        run(*arguments)
        assert len(daskmlp.load("model").history_) == 200


def test_help_imports_nothing_heavy():
    script = (
        "import sys, daskmlp.cli; print(*{'numpy', 'dask', 'jax', 'sklearn'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()


def test_prices_stored_as_text_are_a_regression(table):
    table[["x"]].assign(y=[f"${1000 + 100 * x:,.2f}" for x in table.x]).to_parquet("text.parquet")
    run("train", "text.parquet", "--target", "y", "--out", "model", *QUICK)
    assert metrics("model", "text.parquet")["r2"] > 0.99

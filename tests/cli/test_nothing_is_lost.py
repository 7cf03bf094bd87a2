import os
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr
from click.testing import CliRunner

from daskmlp import MLPClassifier, MLPRegressor, write_predictions
from daskmlp.cli import main

QUICK = "--hidden-layer-sizes 4 --max-epochs 1 --seed 0"
x = np.random.default_rng(0).normal(size=300)


def run(command, code=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"x": x, "y": np.where(x > 0, "yes", "no")})
    (tmp_path / "in").mkdir()
    table.to_csv("in/d.csv", index=False)
    MLPClassifier((4,), max_epochs=1).fit(table[["x"]], table.y).save("m")
    return table


@pytest.mark.parametrize(
    "command",
    [
        "predict m s.zarr --out s.zarr",
        "predict m s.zarr --out s.zarr/p.zarr",
        "predict m in --out in/p.csv",
        "predict m in/*.csv --out in/p.csv",
        "predict m in/d.csv --out link/d.csv",
        "train in/d.csv --target y --out ./in/../in/d.csv",
        "train s.zarr --validation in/d.csv --out in/d.csv",
        "ingest s.zarr --out s.zarr",
    ],
)
def test_an_output_never_touches_its_input(command, tmp_path):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    run("ingest in/d.csv --target y --out s.zarr")
    (tmp_path / "link").symlink_to("in")
    before = files()
    assert "input" in run(f"{command} --overwrite", code=2)
    assert files() == before


def test_an_output_may_lie_beside_its_input():
    run("predict m in/d.csv --out in/p.csv")
    run(f"train in/d.csv --target y --out in/model.safetensors {QUICK}")


def test_labels_that_differ_in_a_space_keep_a_column_each(table):
    table.assign(y=table.y.replace("no", "yes ")).to_parquet("d.parquet")
    run(f"train d.parquet --target y --out spaces {QUICK}")
    run("predict spaces d.parquet --probabilities --out p.parquet")
    assert pd.read_parquet("p.parquet").filter(like="probability").sum(axis=1).round(5).eq(1).all()


def test_a_mask_never_takes_a_columns_name():
    frame = pd.DataFrame({"k": pd.array([1, None], "Int64"), "k_missing": [7, 8]})
    write_predictions(dd.from_pandas(frame, 1), "p.zarr")
    written = {name: array[:].tolist() for name, array in zarr.open_group("p.zarr").arrays()}
    assert written["k_missing"] == [7, 8]
    assert [False, True] in written.values()


@pytest.mark.parametrize("phase", ["statistics", "training"])
def test_ctrl_c_before_the_first_iteration_keeps_the_old_model(phase):
    class Interrupt:
        def on_phase(self, name):
            if name == phase:
                raise KeyboardInterrupt

        def __call__(self, report):
            pass

    model = MLPRegressor((4,), max_epochs=1).fit(x[:, None], x)
    before = model.predict(x[:, None])
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callbacks=Interrupt()).fit(x[:, None], -x)
    np.testing.assert_array_equal(model.predict(x[:, None]), before)


def test_a_checkpoint_folder_in_use_says_so():
    def second_fit(report):
        MLPRegressor((4,), checkpoint="shared").fit(x[:, None], x)

    with pytest.raises(OSError, match="in use by another fit"):
        MLPRegressor((4,), checkpoint="shared", callbacks=second_fit).fit(x[:, None], x)


@pytest.mark.parametrize("columns", [{"a": x}, {"a": x, "c": x}, {"a": x, "b": ["u"] * 300}])
def test_a_checkpoint_of_other_columns_is_refused_as_such(columns):
    model = MLPRegressor((4,), max_epochs=1, checkpoint="fit")
    model.fit(pd.DataFrame({"a": x, "b": x}), x)
    with pytest.raises(ValueError, match="belongs to another fit: the data differs"):
        model.fit(pd.DataFrame(columns), x)


def test_a_class_named_na_gets_advice_that_keeps_its_rows(table):
    table.assign(y=["NA", "EU", "AS"] * 100).to_csv("d.csv", index=False)
    assert "--text" in run(f"train d.csv --target y --out regions {QUICK}", code=2)
    assert "AS, EU, NA" in run(f"train d.csv --target y --text y --out regions {QUICK}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dropout 2", "--dropout must be"),
        ("--time-limit -1", "--time-limit must be"),
        ("--task regression", "Use --task classification"),
    ],
)
def test_errors_about_settings_name_flags(flags, message):
    output = run(f"train in/d.csv --target y --out other {flags}", code=2)
    assert message in output
    assert "None" not in output


def test_a_console_with_few_characters_is_no_error():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    subprocess.run([sys.executable, "-m", "daskmlp", "inspect", "m"], env=environment, check=True)

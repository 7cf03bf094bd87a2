"""Files that a release wrote must open in every later one. Never write these again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from daskmlp import MLPClassifier, load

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

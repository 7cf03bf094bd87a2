"""The fits behind the files that each release keeps here.

``python tests/formats/cases.py FOLDER`` writes a release's files, with what that release predicts
from them. A folder is written once, and never again.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import dask.array as da
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import scipy.sparse
import zarr

import daskmlp
from daskmlp import MLPArchitecture, MLPClassifier, MLPRegressor, MLPTrainer
from daskmlp.cli import main

ROWS = np.arange(400)
X = np.column_stack([np.sin(ROWS), np.cos(3 * ROWS), ROWS % 7])
DAYS = (pd.Timestamp("2023-11-01") + pd.to_timedelta(ROWS * 17, "h")).as_unit("us")
TABLE = pd.DataFrame(
    {
        "gappy": np.where(ROWS % 10, X[:, 0], np.nan),
        "count": pd.array(np.where(ROWS % 9, ROWS % 5, None), "Int64"),
        "flag": ROWS % 2 == 0,
        "wait": pd.to_timedelta(ROWS % 11, "min").as_unit("us"),
        "constant": 1.0,
        "colour": np.array(["red", "grün", None])[ROWS % 3],
        "shop": [f"s{row % 20}" for row in ROWS],
        "code": pd.Categorical(ROWS % 4),
        "day": DAYS,
        "zoned": DAYS.tz_localize("Asia/Tokyo"),
    }
)
WORDS = pd.Series(np.array(["no", "yes", "maybe"])[ROWS % 3], name="answer")
SIGNS = (X[:, 0] > 0).astype(int)
SMALL = {"hidden_layer_sizes": (3,), "max_epochs": 4, "random_state": 0}


def snake(x):
    return x + jnp.sin(x) ** 2


def classifier(**settings):
    return MLPClassifier(**SMALL | settings)


def regressor(**settings):
    return MLPRegressor(**SMALL | settings)


# An estimator, and the arguments of its fit.
MODELS = {
    "table": (classifier(embeddings=True, class_weight={"no": 2.0}), (TABLE, WORDS)),
    "table-unembedded": (regressor(embeddings=False), (TABLE, X[:, 0])),
    "integers": (classifier(embeddings=True, replicas=2), (X, SIGNS * 2**60 - 7)),
    "booleans": (classifier(hidden_layer_sizes=()), (X, SIGNS == 1)),
    "dates": (classifier(), (X, SIGNS.astype("datetime64[D]"))),
    "flags": (classifier(), (X, (X[:, :2] > 0).astype(int))),
    "targets": (regressor(), (X, pd.DataFrame({"p": X[:, 0], "q": 1e6 * X[:, 1]}))),
    "huber": (regressor(loss="huber"), (X, X[:, 0])),
    "quantile": (regressor(loss="quantile", quantile=0.9), (X, X[:, 0])),
    "poisson": (regressor(loss="poisson"), (X, X[:, 2])),
    "unprepared": (regressor(preprocess=False), (X, X[:, 0])),
    "sparse": (classifier(), (scipy.sparse.csr_array(X * (X > 0.5)), SIGNS)),
    "own-activation": (regressor(activation=snake), (X, X[:, 0])),
}

SPARSE = scipy.sparse.csr_array((X.ravel(), np.arange(1200) % 50 * 99, 3 * np.arange(401)))
VECTORS = TABLE[["shop"]].assign(vector=list(X))
# What format 1 could not hold.
SINCE_2 = ("vectors", "wide")
MODELS |= {"vectors": (regressor(), (VECTORS, X[:, 0])), "wide": (classifier(), (SPARSE, SIGNS))}

NETWORK = MLPArchitecture(3).with_layer(3).with_layer(2, "softmax")
# Sorted, and so wide that its size in bytes decides its partitions.
WIDE = np.sin(np.arange(13_000 * 960.0) ** 1.1).round(2).reshape(-1, 960)
WIDE = WIDE[np.argsort(WIDE[:, 0], kind="stable")]


def trainer(optimizer):
    return MLPTrainer(NETWORK, "cross_entropy", optimizer, 60, 32, 10, replicas=2)


def from_csv(folder):
    TABLE[["gappy", "colour", "shop", "day"]].assign(y=WORDS).to_csv(folder / "a.csv", index=False)
    data = daskmlp.read_dataset(folder / "a.csv", target="y")
    return data.X, data.y


# What makes an estimator or trainer, and what makes the arguments of its fit in a folder.
CHECKPOINTS = {
    "table": (
        lambda: classifier(embeddings=True, class_weight="balanced", random_state=None, replicas=2),
        lambda folder: (TABLE, WORDS, 1 + ROWS % 3),
    ),
    "validated": (regressor, lambda folder: (X[:300], X[:300, 0], None, (X[300:], X[300:, 0]))),
    "csv": (classifier, from_csv),
    "wide": (classifier, lambda folder: (SPARSE, SIGNS)),
    "shuffled": (
        lambda: classifier(hidden_layer_sizes=(), max_epochs=1),
        lambda folder: (WIDE, WIDE[:, 0] > 0),
    ),
    "trainer": (
        lambda: trainer(daskmlp.UpdatesStrategy(daskmlp.AdamW(0.01), outer_momentum=0.5)),
        lambda folder: (X, SIGNS),
    ),
    "optax": (lambda: trainer(optax.adam(0.01)), lambda folder: (da.from_array(X, 150), SIGNS)),
}
STOPPED_AT = 3


def outputs(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)[:12]


def fit(name, folder, callbacks=None):
    """Run a fit of `CHECKPOINTS`, with its checkpoints in ``folder / "fit"``."""
    make, arguments = CHECKPOINTS[name]
    fitted = make()
    fitted.checkpoint, fitted.callbacks = folder / "fit", callbacks
    fitted.fit(*arguments(folder))
    return fitted


def coded_csv(path):
    """Write a file that needs ``--missing=-999 --text zip``."""
    columns = {"x": np.where(ROWS % 10, X[:, 0], -999), "zip": ROWS % 25 + 1000, "y": WORDS}
    pd.DataFrame(columns).to_csv(path, index=False)
    return str(path)


def write(folder, scratch):
    expected = {}
    for name, (estimator, arguments) in MODELS.items():
        estimator.fit(*arguments).save(folder / f"model-{name}.safetensors")
        expected[f"model-{name}"] = outputs(estimator, arguments[0])

    for name in CHECKPOINTS:
        (place := scratch / name).mkdir()
        fit(name, place, lambda report: report.iteration == STOPPED_AT)
        shutil.copy(max((place / "fit").iterdir()), folder / f"checkpoint-{name}.safetensors")
        expected[f"checkpoint-{name}"] = fit(name, place).model_.parameters

    csv, model = coded_csv(scratch / "coded.csv"), str(folder / "model-command.safetensors")
    flags = ["--missing=-999", "--text", "zip", "--hidden-layer-sizes", "3", "--seed", "0"]
    main(["train", csv, "--target", "y", "--out", model, *flags], standalone_mode=False)
    out = str(scratch / "out.parquet")
    main(["predict", model, csv, "--probabilities", "--out", out], standalone_mode=False)
    expected["model-command"] = pd.read_parquet(out)["probability_yes"].to_numpy()[:12]

    group = zarr.open_group(scratch / "arrays.zarr", mode="w")
    for name, values in {"X": X, "y": SIGNS, "sample_weight": ROWS / 2, "key": ROWS}.items():
        group.create_array(name, data=values[:5])
    daskmlp.ingest(daskmlp.read_dataset(scratch / "arrays.zarr", ids="key"), folder / "arrays.zarr")
    VECTORS[:5].assign(key=ROWS[:5]).to_parquet(scratch / "vectors.parquet")
    daskmlp.ingest(daskmlp.read_dataset(scratch / "vectors.parquet"), folder / "vectors.zarr")
    np.savez_compressed(folder / "expected.npz", **expected)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(sys.argv[1]), Path(scratch))

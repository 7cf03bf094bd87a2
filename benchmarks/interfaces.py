"""Seconds through each interface, for one epoch on the same small and large rows.

Imports and compiling are included only for the commands, each of which is a new process.
"""

import tempfile
import time
from functools import partial

import dask.dataframe as dd
import pandas as pd
import scipy.sparse
from harness import Table, learnable, to_zarr
from throughput import process_seconds

from daskmlp import AdamW, MLPArchitecture, MLPClassifier, MLPRegressor, MLPTrainer

SIZES = (10_000, 1_000_000)


def second_call(function, *arguments):
    function(*arguments)
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure(rows, folder):
    X, y = learnable(rows, 54, 7)
    stored = to_zarr(f"{folder}/data.zarr", X, y)
    frame = pd.DataFrame(X).add_prefix("x").assign(town=pd.Series(y % 5).map("town {}".format))
    frame.assign(y=y).to_parquet(f"{folder}/data.parquet")
    frame.assign(y=y).astype({f"x{i}": "float64" for i in range(54)}).round(4).pipe(to_csv, folder)
    lazy = dd.read_parquet(f"{folder}/data.parquet")

    network = MLPArchitecture(54).with_layer(256).with_layer(256).with_layer(7, "softmax")
    trainer = MLPTrainer(network, "cross_entropy", AdamW(), rows // 1024, 512, replicas=2)
    classifier = MLPClassifier(max_epochs=1)
    yield "Trainer, Zarr", second_call(trainer.fit, *stored)
    yield "Classifier, Zarr", second_call(classifier.fit, *stored)
    yield "Regressor, NumPy", second_call(MLPRegressor(max_epochs=1).fit, X, X[:, 0])
    yield (
        "Classifier, sparse",
        second_call(classifier.fit, scipy.sparse.csr_array(X * (X > 1.3)), y),
    )
    yield "Classifier, Dask frame", second_call(classifier.fit, lazy.drop(columns="y"), lazy.y)
    yield "Classifier, pandas", second_call(classifier.fit, frame, y)
    yield "`predict`, pandas", second_call(classifier.predict, frame)

    command = partial(process_seconds, 1, "-m", "daskmlp")
    data, model, store = (f"{folder}/{name}" for name in ("data.csv", "model", "store.zarr"))
    fit = ("--out", model, "--overwrite", "--max-epochs", "1")
    yield "`daskmlp ingest`, CSV", command("ingest", data, "--target", "y", "--out", store)
    yield "`daskmlp train`, its store", command("train", store, *fit)
    yield "`daskmlp train`, CSV", command("train", data, "--target", "y", *fit)
    yield "The same, `--workers 2`", command("train", data, "--target", "y", *fit, "--workers", "2")
    yield "`daskmlp predict`, CSV", command("predict", model, data, "--out", f"{folder}/out.csv")
    yield "`daskmlp evaluate`, CSV", command("evaluate", model, data)
    yield "`daskmlp inspect`", command("inspect", model)


def to_csv(frame, folder):
    import pyarrow.csv

    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), f"{folder}/data.csv")


if __name__ == "__main__":
    results = []
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            results.append(dict(measure(rows, folder)))
    table = Table("Interface", *(f"{rows:,} rows" for rows in SIZES))
    for name in results[0]:
        table.row(name, *(f"{result[name]:.2f}" for result in results))

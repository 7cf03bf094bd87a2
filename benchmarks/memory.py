"""Train, predict and score through the command on data far larger than the memory limit.

The rows are sorted by label and do not compress. Memory is each process's peak resident size.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import zarr
from harness import Table

COLUMNS, CLASSES, CHUNK_ROWS = 250, 4, 32_000
ROW_BYTES = {"zarr": 4 * COLUMNS, "parquet": 4 * COLUMNS, "csv": 11 * COLUMNS}


def chunks(count, ordered, seed):
    """Yield chunks in which each class is two blobs, so that a linear model is not enough."""
    centres = np.random.default_rng(0).normal(size=(CLASSES, 16)).astype("float32") * 0.6
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        rows = index * CHUNK_ROWS + np.arange(CHUNK_ROWS)
        y = (
            rows * CLASSES // (count * CHUNK_ROWS)
            if ordered
            else rng.integers(CLASSES, size=CHUNK_ROWS)
        )
        X = rng.standard_normal((CHUNK_ROWS, COLUMNS), "float32")
        X[:, :16] += centres[y] * rng.choice([-1, 1], (CHUNK_ROWS, 1))
        yield X, y


def write(path, kind, count, ordered, seed=1):
    if kind == "zarr":
        group, rows = zarr.open_group(path, mode="w"), count * CHUNK_ROWS
        raw = {"compressors": None, "config": {"write_empty_chunks": True}}
        features = group.create_array(
            "X", shape=(rows, COLUMNS), chunks=(CHUNK_ROWS, COLUMNS), dtype="f4", **raw
        )
        labels = group.create_array("y", shape=(rows,), chunks=(CHUNK_ROWS,), dtype="i1", **raw)
        for index, (X, y) in enumerate(chunks(count, ordered, seed)):
            features.blocks[index], labels.blocks[index] = X, y
        return
    writer = None
    for X, y in chunks(count, ordered, seed):
        table = pa.table({f"x{i}": column for i, column in enumerate(X.T)} | {"y": y})
        if writer is None and kind == "csv":
            writer = pyarrow.csv.CSVWriter(path, table.schema)
        elif writer is None:
            writer = pyarrow.parquet.ParquetWriter(path, table.schema, use_dictionary=False)
        writer.write_table(table)
    writer.close()


def watched(*arguments):
    """Run the command; return its output, seconds, peak MB of driver and workers, and deaths."""
    start, peaks = time.perf_counter(), {}
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(
            [sys.executable, "-m", "daskmlp", *map(str, arguments)], stdout=output
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                for member in [process, *process.children()]:
                    peaks[member.pid] = max(
                        peaks.get(member.pid, 0), member.memory_info().rss / 1e6
                    )
            time.sleep(0.05)
        if process.returncode:
            raise SystemExit(f"daskmlp {arguments[0]} failed.")
        output.seek(0)
        driver, workers = peaks.pop(process.pid), [peak for peak in peaks.values() if peak > 80]
        return (
            output.read(),
            time.perf_counter() - start,
            driver,
            max(workers, default=0),
            max(0, len(workers) - 2),
        )


def measure(table, arguments, gigabytes, ordered):
    kind, folder = arguments.format, tempfile.mkdtemp(dir=arguments.folder)
    data, test, model = f"{folder}/data.{kind}", f"{folder}/test.{kind}", f"{folder}/model"
    where = [
        "--memory-limit",
        arguments.memory_limit,
        *(() if arguments.embedded else ("--workers", 2)),
    ]
    try:
        write(data, kind, round(gigabytes * 1e9 / ROW_BYTES[kind] / CHUNK_ROWS), ordered)
        write(test, kind, 3, ordered=False, seed=2)
        settings = ["--target", "y", "--seed", 0, "--max-epochs", arguments.epochs, "--quiet"]
        runs = [
            watched("train", data, "--out", model, *settings, *where),
            watched("predict", model, data, "--out", f"{folder}/predictions.parquet", *where),
            watched("evaluate", model, data, *where),
        ]
        accuracy = json.loads(watched("evaluate", model, test, "--json")[0])["accuracy"]
    finally:
        shutil.rmtree(folder)
    _, seconds, drivers, workers, deaths = zip(*runs, strict=True)
    name = f"{gigabytes:g} GB {kind}, {'sorted' if ordered else 'mixed'}"
    name += ", embedded" * arguments.embedded
    times = " + ".join(f"{value:.0f}" for value in seconds)
    table.row(
        name, times, f"{max(drivers):.0f}", f"{max(workers):.0f}", sum(deaths), f"{accuracy:.4f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", choices=ROW_BYTES, default="zarr")
    parser.add_argument("--gigabytes", type=float, default=12)
    parser.add_argument("--memory-limit", default="1.5GB")
    parser.add_argument("--epochs", default="2")
    parser.add_argument("--embedded", action="store_true")
    parser.add_argument("--cases", nargs="+", default=["sorted", "mixed", "tenth"])
    parser.add_argument("--folder", help="where to write the data")
    arguments = parser.parse_args()
    table = Table(
        "Data", "Train + predict + score, s", "Driver MB", "Worker MB", "Deaths", "Test accuracy"
    )
    for case in arguments.cases:
        measure(
            table, arguments, arguments.gigabytes / (10 if case == "tenth" else 1), case != "mixed"
        )

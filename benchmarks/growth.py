"""Time and peak memory of a fit as one thing about its input grows tenfold.

Each fit is one epoch in a new process that is limited to 1 GB, from opening the data on.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Table, fresh


def numbers(rows, columns):
    X = np.random.default_rng(0).standard_normal((rows, columns), "float32").round(3)
    return pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] > 0)


def write_files(folder, count):
    for index in range(count):
        numbers(100, 10).to_csv(folder / f"{index}.csv", index=False)


def write_columns(folder, count):
    numbers(10_000, count).to_parquet(folder / "table.parquet")


def write_text(folder, rows, length):
    rng = np.random.default_rng(0)
    for start in range(0, rows, 4000):
        part = numbers(4000, 2).assign(note=[rng.bytes(length // 2).hex() for _ in range(4000)])
        part.to_csv(folder / "table.csv", index=False, mode="a", header=not start)


def write_text_length(folder, length):
    write_text(folder, 48_000, length)


def write_text_rows(folder, rows):
    write_text(folder, rows, 8000)


def read_folder(folder, size):
    from daskmlp import read_dataset

    data = read_dataset(folder, target="y")
    return data.X, data.y


def centred_chunks(folder, count):
    import dask.array as da

    X = da.random.default_rng(0).normal(size=(100 * count, 10), chunks=(100, 10))
    return X - X.mean(0), X[:, 0] > 0


def partitions(folder, count):
    import dask.dataframe as dd

    frame = dd.from_pandas(numbers(100 * count, 10), count)
    return frame.drop(columns="y"), frame.y


CASES = {
    "Chunks of X - X.mean(0)": (200, None, centred_chunks),
    "Partitions of a frame": (100, None, partitions),
    "CSV files": (200, write_files, read_folder),
    "Parquet columns": (200, write_columns, read_folder),
    "Bytes in a text cell": (800, write_text_length, read_folder),
    "Rows with 8 kB of text": (12_000, write_text_rows, read_folder),
}


def measure(read, folder, size):
    import dask.dataframe

    from daskmlp import MLPClassifier

    dask.config.set({"daskmlp.memory-limit": "1GB"})
    start = time.perf_counter()
    MLPClassifier(max_epochs=1, random_state=0).fit(*read(folder, size))
    # Unlike getrusage, this does not count what the parent process held.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return time.perf_counter() - start, int(peak) * 1024 / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="A word in the names of the cases to run.")
    only = parser.parse_args().only
    results = Table("What grows", "From", "Seconds", "At ten times", "Peak MB", "At ten times")
    for name, (small, write, read) in CASES.items():
        if only not in name:
            continue
        found = []
        for size in (small, 10 * small):
            with tempfile.TemporaryDirectory() as folder:
                if write:
                    write(Path(folder), size)
                found.append(fresh(measure, read, folder, size))
        seconds, peaks = zip(*found, strict=True)
        results.row(
            name, f"{small:,}", *(f"{s:.1f}" for s in seconds), *(f"{p:.0f}" for p in peaks)
        )

"""Seconds to open table files and compute every partition, beside pyarrow reading them whole."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet
from harness import Table, median_of

ROWS, SMALL_FILES, SMALL_ROWS = 2_000_000, 5000, 100


def table(rows, notes=False):
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.normal(size=rows).round(4) for index in range(18)}
    towns = [f"town {n}" + "\nand around" * (notes and n % 10 == 0) for n in range(100)]
    return pa.table(columns | {"town": rng.choice(towns, rows), "y": rng.integers(2, size=rows)})


def write(folder):
    """Yield each case's name, its path and its format."""
    writers = {"csv": pyarrow.csv.write_csv, "parquet": pyarrow.parquet.write_table}
    for format, save in writers.items():
        save(table(ROWS), path := folder / f"large.{format}")
        yield f"One {format} file, {path.stat().st_size / 1e6:.0f} MB", path, format
        (small := folder / format).mkdir()
        for index, batch in enumerate(table(SMALL_FILES * SMALL_ROWS).to_batches(SMALL_ROWS)):
            save(pa.table(batch), small / f"{index}.{format}")
        yield f"{SMALL_FILES:,} {format} files of {SMALL_ROWS} rows", small, format
    writers["csv"](table(ROWS, notes=True), path := folder / "notes.csv")
    yield "One csv file with quoted line breaks", path, "csv"


def ours(path, format, seed):
    import dask

    from daskmlp import read_dataset

    start = time.perf_counter()
    data = read_dataset(path, target="y")
    dask.compute(data.X.map_partitions(len), data.y.map_partitions(len))
    return time.perf_counter() - start


def peer(path, format, seed):
    import pandas  # noqa: F401 (so that the import is not timed)

    if format == "csv":
        format = pyarrow.dataset.CsvFileFormat(pyarrow.csv.ParseOptions(newlines_in_values=True))
    start = time.perf_counter()
    pyarrow.dataset.dataset(path, format=format).to_table().to_pandas()
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    results = Table("Files", "daskmlp, s", "pyarrow, s", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name, path, format in write(Path(folder)):
            own, other = (median_of(runs, reader, path, format) for reader in (ours, peer))
            results.row(name, f"{own:.2f}", f"{other:.2f}", f"{own / other:.1f}×")

"""Wide data: millions of ids, hashed text, vector columns and hundreds of category columns.

Every fit runs in a new process, and its time includes preparing and compiling.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse
import wide_peers
from clicks import as_text, clicks, users
from harness import Table, fresh, learnable, median_of, running_on, steady_rate, to_zarr
from sklearn.metrics import log_loss, roc_auc_score

FILE_ROWS = 500_000
LAYERS, BATCH = (128, 128, 128), 2048


def timed_fit(X, y, **settings):
    import jax  # noqa: F401
    import optax  # noqa: F401

    from daskmlp import MLPClassifier

    start = time.perf_counter()
    model = MLPClassifier(**{"random_state": 0} | settings).fit(X, y)
    return model, time.perf_counter() - start


def from_parquet(folder, codes, y, test):
    """Train on two workers of 3 GB, and count the tasks that had to run on a new worker."""
    from daskmlp import read_dataset

    for start in range(0, len(y), FILE_ROWS):
        rows = slice(start, start + FILE_ROWS)
        as_text(codes[rows]).assign(y=y[rows]).to_parquet(f"{folder}/{start}.parquet")
    with running_on(2, memory_limit="3GB") as client:
        workers = set(client.nthreads())
        data = read_dataset(folder, target="y")
        model, seconds = timed_fit(data.X, data.y)
        assert set(client.nthreads()) == workers, "A worker ran out of memory."
    return model.predict_proba(as_text(test))[:, 1], seconds


def ids(arguments):
    table = Table("Data", "Trainer", "Log loss", "AUC", "Seconds")
    cases = {"Clicks": (clicks, arguments.rows, arguments.rows // 10)}
    cases["Users"] = (users, 14 * 80_000, 80_000)
    for name, (generate, rows, values) in cases.items():
        codes, y, _ = generate(rows, values, arguments.seed)
        test, truth, possible = generate(500_000, values, arguments.seed + 1)
        with tempfile.TemporaryDirectory() as folder:
            results = {"The true probabilities": (possible, 0)}
            results["daskmlp"] = fresh(from_parquet, folder, codes, y, test)
        if arguments.peers:
            results["Logistic regression"] = fresh(wide_peers.one_hot, codes, y, test, truth)
            results["LightGBM"] = fresh(wide_peers.lightgbm, codes, y, test)
        for trainer, (found, seconds) in results.items():
            scores = (f"{metric(truth, found):.4f}" for metric in (log_loss, roc_auc_score))
            table.row(name, trainer, *scores, f"{seconds:.0f}")


def id_rate(values, seed, **settings):
    """Return rows a second with 20 columns, whose values are all equally frequent."""
    rng = np.random.default_rng(seed)
    codes, y = rng.integers(values // 20, size=(1_000_000, 20)), rng.integers(2, size=1_000_000)
    if "peer" in settings:
        return wide_peers.pytorch_rate(codes, y, LAYERS, BATCH, settings["peer"])
    fixed = {"hidden_layer_sizes": LAYERS, "batch_size": BATCH, "replicas": 2, "max_epochs": 3}
    model, _ = timed_fit(as_text(codes), y, early_stopping=False, **fixed, **settings)
    assert model.model_.architecture.embedded_width == 20 * wide_peers.WIDTH
    return steady_rate(model.history_[len(model.history_) // 3 :], len(y))


def rates(arguments):
    trainers = {"daskmlp": {}, "daskmlp, AdamW": {"optimizer": "adamw"}}
    if arguments.peers:
        trainers |= {f"PyTorch, {name}": {"peer": name} for name in ("SparseAdam", "Adagrad")}
    table = Table("Trainer", "Rows a second with 1,000 values", "With 1,000,000")
    for name, settings in trainers.items():
        found = (median_of(arguments.runs, id_rate, n, **settings) for n in (1000, 1_000_000))
        table.row(name, *(f"{rate:,.0f}" for rate in found))


def text_accuracy(path, is_peer, seed):
    from sklearn.feature_extraction.text import HashingVectorizer

    table = pd.read_parquet(path)
    X = HashingVectorizer(n_features=2**20).transform(table["text"])
    y, test = table["target"].to_numpy(), table["test"].to_numpy()
    if is_peer:
        return wide_peers.tuned_logistic(X[~test], y[~test], X[test], y[test])
    model, seconds = timed_fit(X[~test], y[~test], random_state=seed)
    return model.score(X[test], y[test]), seconds


def texts(arguments):
    table = Table("Corpus", "daskmlp: accuracy, s", "Tuned logistic regression")
    for path in sorted(arguments.texts.glob("*.parquet")):
        found = [median_of(arguments.runs, text_accuracy, path, False)]
        found += [fresh(text_accuracy, path, True, 0)] if arguments.peers else []
        table.row(path.stem, *(f"{accuracy:.4f}, {seconds:.0f}" for accuracy, seconds in found))


def sparse_step(columns, exponent, seed):
    """Return a step's milliseconds, on 100 values a row in columns that follow a power law."""
    rng, rows = np.random.default_rng(seed), 100_000
    shares = np.cumsum(np.arange(1.0, columns + 1) ** -exponent)
    indices = rng.permutation(columns)[np.searchsorted(shares, rng.random(100 * rows) * shares[-1])]
    X = scipy.sparse.csr_array((np.ones(100 * rows), indices, 100 * np.arange(rows + 1)))
    fixed = {"batch_size": 512, "replicas": 1, "max_epochs": 4, "early_stopping": False}
    first, *_, last = timed_fit(X, rng.integers(2, size=rows), **fixed)[0].history_
    return 1000 * (last["seconds"] - first["seconds"]) / (last["step"] - first["step"])


def steps(arguments):
    widths = (104_858, 2**20, 10 * 2**20)
    table = Table("Columns' frequencies", *(f"ms a step, {width:,} columns" for width in widths))
    for name, exponent in {"Zipf's law": 1, "All equal": 0}.items():
        found = (median_of(arguments.runs, sparse_step, width, exponent) for width in widths)
        table.row(name, *(f"{milliseconds:.1f}" for milliseconds in found))


def file_fit(path, seed):
    from daskmlp import read_dataset

    data = read_dataset(path, target="y")
    return timed_fit(data.X, data.y, random_state=seed, n_iter_no_change=100, extra_epochs=0)[1]


def vectors(arguments):
    X, y = learnable(100_000, 768, 4)
    table = Table("768 numbers a row, from", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        to_zarr(f"{folder}/a.zarr", X, y)
        lists = pa.ListArray.from_arrays(768 * np.arange(len(X) + 1), X.ravel())
        pq.write_table(pa.table({"vector": lists, "y": y}), f"{folder}/a.parquet", 10_000)
        for name, file in {"Zarr": "a.zarr", "A Parquet list column": "a.parquet"}.items():
            table.row(name, f"{median_of(arguments.runs, file_fit, f'{folder}/{file}'):.1f}")


def category_fit(rows, columns, seed):
    codes = np.random.default_rng(seed).integers(50, size=(rows, columns))
    y = codes[:, :3].sum(axis=1) > 73
    return timed_fit(as_text(codes), y, n_iter_no_change=100, extra_epochs=0)[1]


def columns(arguments):
    table = Table("Rows", "Seconds with 30 category columns", "With 300")
    for rows in (5000, 50_000):
        found = (median_of(arguments.runs, category_fit, rows, count) for count in (30, 300))
        table.row(f"{rows:,}", *(f"{seconds:.1f}" for seconds in found))


PARTS = {part.__name__: part for part in (ids, rates, texts, steps, vectors, columns)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="Parquet files of text, target and test")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the clicks")
    parser.add_argument("--seed", type=int, default=0, help="of the clicks")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args()
    for part in given.parts:
        PARTS[part](given)

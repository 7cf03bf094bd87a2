"""Rows a second, in training and in prediction, and the small fixed costs."""

import math
import os
import subprocess
import sys
import tempfile
import time
import timeit

import numpy as np
import peers
from harness import CORES, Table, learnable, median_of, running_on, steady_rate, to_zarr

# Sizes, batch, and rows that fill a few seconds in 12 epochs.
NETWORKS = [
    ((28, 64, 64, 2), 64, 1_500_000),
    ((54, 256, 256, 7), 256, 300_000),
    ((784, 256, 10), 128, 150_000),
    ((256, 1024, 1024, 10), 512, 25_000),
]


def ours(sizes, batch, rows, workers, seed, epochs=12, memory_limit=None, **settings):
    """Return steady rows a second, test accuracy and seconds, at the automatic local steps."""
    import dask

    from daskmlp import MLPClassifier

    same_as_peers = {
        "batch_size": batch,
        "optimizer": "adamw",
        "activation": "relu",
        "dropout": 0,
        "embeddings": False,
        "early_stopping": False,
    }
    settings = (
        same_as_peers
        | {"replicas": workers or CORES, "max_epochs": epochs, "random_state": seed}
        | settings
    )
    model = MLPClassifier(sizes[1:-1], **settings)
    with tempfile.TemporaryDirectory() as scratch, running_on(workers):
        X, y = to_zarr(scratch, *learnable(rows, sizes[0], sizes[-1]))
        with dask.config.set({"daskmlp.memory-limit": memory_limit}):
            model.fit(X, y)
    accuracy = model.score(*learnable(20_000, sizes[0], sizes[-1], seed=1))
    return steady_rate(model.history_, rows), accuracy, model.history_[-1]["seconds"]


def peer_rate(peer, sizes, batch, rows, seed):
    X, y = learnable(rows // 4, sizes[0], sizes[-1])
    problem = peers.with_best_threads(
        peers.PEERS[peer], peers.Problem(X, y, sizes[1:-1], batch, seed)
    )
    for epochs, (seconds, _) in enumerate(peers.timed_epochs(peers.PEERS[peer](problem)), 1):
        if seconds > 1:
            return epochs * len(X) / seconds


def one_core_rate(sizes, batch, seed):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return peers.bare_scan(sizes, batch, seed=seed)


def training(runs):
    places = {"Threads": 0, f"{CORES} workers": CORES}
    table = Table(
        "Network, batch",
        *peers.PEERS,
        f"{CORES} × bare scan",
        *places,
        "Lead",
        "Of the bare scan",
        "Accuracy",
    )
    for sizes, batch, rows in NETWORKS:
        others = [median_of(runs, peer_rate, peer, sizes, batch, rows) for peer in peers.PEERS]
        bare = CORES * median_of(runs, one_core_rate, sizes, batch)
        rates, accuracies, _ = np.transpose(
            [median_of(runs, ours, sizes, batch, rows, w) for w in places.values()]
        )
        table.row(
            f"{'-'.join(map(str, sizes))}, {batch}",
            *(f"{rate / 1000:,.0f}" for rate in (*others, bare, *rates)),
            ", ".join(f"{rate / max(others):.1f}×" for rate in rates),
            ", ".join(f"{rate / bare:.0%}" for rate in rates),
            ", ".join(f"{accuracy:.3f}" for accuracy in accuracies),
        )


def streaming(runs):
    table = Table("Measure", "First", "Second", "Ratio")
    job = ((54, 256, 256, 7), 256, 3_000_000, 0)
    streamed, cached = (
        median_of(runs, ours, *job, epochs=2, memory_limit=m)[0] for m in ("1.5GB", None)
    )
    table.row(
        "Thousand rows/s, streamed and cached",
        f"{streamed / 1e3:.0f}",
        f"{cached / 1e3:.0f}",
        f"{streamed / cached:.0%}",
    )


def scaling(runs):
    table = Table("Measure", "One worker", f"{CORES} workers", "Ratio")
    one, all_ = (median_of(runs, ours, (54, 256, 256, 7), 512, 2_000_000, w) for w in (1, CORES))
    cells = (f"{seconds:.0f} s, accuracy {accuracy:.4f}" for _, accuracy, seconds in (one, all_))
    table.row("A long fit", *cells, f"{one[2] / all_[2]:.2f}×")


def prediction_times(seed):
    """Return our seconds and the peer's for a million rows from Zarr, then for one row."""
    import dask.array as da
    from dask_ml.wrappers import ParallelPostFit
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from threadpoolctl import threadpool_limits

    import daskmlp

    X, y = learnable(1_000_000, 54, 7)
    peer = make_pipeline(
        StandardScaler(), MLPClassifier((256, 256), max_iter=1, early_stopping=True)
    )
    peer.fit(X[:5000], y[:5000])
    with tempfile.TemporaryDirectory() as scratch:
        stored, _ = to_zarr(f"{scratch}/data", X, y)
        same = daskmlp.MLPClassifier((256, 256), "relu", max_epochs=1, embeddings=False, members=1)
        same.fit(X[:5000], y[:5000]).save(f"{scratch}/model")
        model = daskmlp.load(f"{scratch}/model")
        bulk = min(timeit.repeat(lambda: model.predict(stored).compute(), number=1, repeat=2))
        peer_bulk = math.inf
        for threads in {1, CORES}:
            with threadpool_limits(threads):
                lazy = ParallelPostFit(peer, predict_meta=y[:1]).predict(da.from_zarr(stored))
                peer_bulk = min(peer_bulk, *timeit.repeat(lazy.compute, number=1, repeat=2))
    single = [
        min(timeit.repeat(lambda m=m: m.predict(X[:1]), number=200)) / 200 for m in (model, peer)
    ]
    return bulk, peer_bulk, *single


def process_seconds(runs, *arguments):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return np.median(times)


def latency(runs):
    table = Table("Measure", "daskmlp", "Peer", "Lead")
    bulk, peer_bulk, single, peer_single = median_of(runs, prediction_times)
    table.row(
        "Predict a million rows from Zarr",
        f"{bulk:.2f} s",
        f"{peer_bulk:.2f} s",
        f"{peer_bulk / bulk:.1f}×",
    )
    table.row(
        "Predict one row",
        f"{single * 1e6:.0f} µs",
        f"{peer_single * 1e6:.0f} µs",
        f"{peer_single / single:.1f}×",
    )
    table.row(
        "`daskmlp --help`", f"{process_seconds(runs, '-m', 'daskmlp', '--help'):.2f} s", "", ""
    )
    with tempfile.TemporaryDirectory() as scratch:
        fit = "import daskmlp; rows = [{'age': n, 'plan': 'ab'[n % 2]} for n in range(2000)]"
        fit += f"; daskmlp.MLPClassifier().fit(rows, [0, 1] * 1000).save({scratch + '/model'!r})"
        process_seconds(1, "-c", fit)
        serve = f"import daskmlp; model = daskmlp.Model.load({scratch + '/model'!r})"
        serve += "; model.predict({'age': 41, 'plan': 'a'})"
        own, bare = (process_seconds(3 * runs, "-c", code) for code in (serve, "import numpy"))
    table.row(
        "Import, load and predict a dictionary", f"{own:.2f} s", f"{bare:.2f} s for NumPy", ""
    )
    fit = "import daskmlp, numpy; X = numpy.random.rand(1000, 20)"
    fit += "; daskmlp.MLPClassifier().fit(X, X[:, 0] > 0.5)"
    table.row(
        "A default fit of 1,000 rows in a new process",
        f"{process_seconds(runs, '-c', fit):.1f} s",
        "",
        "",
    )

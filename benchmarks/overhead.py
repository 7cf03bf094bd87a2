"""The fixed cost of a global iteration, and what it implies for clusters larger than this one."""

import multiprocessing
import tempfile
import time

import dask.array as da
import numpy as np
import psutil
from faults import host_cluster
from harness import Table, learnable, to_zarr

from daskmlp import AdamW, MLPArchitecture, MLPClassifier, MLPTrainer
from daskmlp.estimators.recipe import SETTINGS, Recipe, Workload

CASES = [
    (20_000, 2),
    (20_000, 8),
    (20_000, 64),
    (20_000, 256),
    (1_000_000, 2),
    (1_000_000, 8),
    (10_000_000, 2),
]


def received(dask_worker):
    """Return the bytes that a worker has sent to clients since the last call."""
    log = dask_worker.transfer_outgoing_log
    total = sum(entry["total"] for entry in log if entry["who"] is None)
    log.clear()
    return total


def costs(client, scheduler, parameters, replicas):
    """Return wall, scheduler and driver seconds, and driver bytes, for iterations of one step."""
    network = MLPArchitecture(99).with_layer(parameters // 101).with_layer(1, "linear")
    X = np.random.default_rng(0).normal(size=(replicas, 99))
    count = int(np.clip(2e7 / parameters, 8, max(8, 512 // replicas)))

    def clocks():
        return np.array([time.perf_counter(), sum(scheduler.cpu_times()[:2]), time.process_time()])

    def run(iterations):
        client.run(received)
        start = clocks()
        MLPTrainer(network, "mse", AdamW(1e-6), iterations, 1, 1, replicas=replicas).fit(X, X[:, 0])
        return np.append(clocks() - start, sum(client.run(received).values()))

    run(2)  # Compiles.
    return (run(2 + count) - run(2)) / count


def cluster_costs():
    from distributed import Client

    table = Table(
        "Parameters", "Replicas", "ms in all", "Scheduler, ms", "Driver, ms", "To the driver, MB"
    )
    ours, theirs = multiprocessing.Pipe()
    host = multiprocessing.get_context("spawn").Process(target=host_cluster, args=(theirs,))
    host.start()
    with Client(ours.recv()) as client:
        for parameters, replicas in CASES:
            *seconds, size = costs(client, psutil.Process(host.pid), parameters, replicas)
            table.row(
                f"{parameters:,}",
                replicas,
                *(f"{1000 * s:.0f}" for s in seconds),
                f"{size / 1e6:.2f}",
            )
    ours.send("done")
    host.join()


def projection():
    """Print the share of time spent computing, by the cost model that the recipe uses."""
    sizes = (8, 64, 256)
    table = Table("Rows", "Parameters", *(f"{size} workers" for size in sizes))
    for rows, parameters in [(10**6, 10**5), (10**8, 10**5), (10**9, 10**5), (10**8, 10**7)]:
        cells = []
        for size in sizes:
            work = Workload(rows, 100, parameters, size, True, "cpu", (256, 256), "muon")
            recipe = Recipe.choose(dict.fromkeys(SETTINGS, "auto"), work)
            busy = recipe.local_iterations * work.step_seconds(recipe.batch_size)
            efficiency = busy / (busy + work.sync_seconds(recipe.replicas))
            cells.append(f"{efficiency:.0%} on {recipe.replicas}")
        table.row(f"{rows:,}", f"{parameters:,}", *cells)


def many_chunks():
    table = Table("Chunks", "Seconds to the first iteration", "ms for each later one")
    X, y = learnable(2_000_000, 20, 4)
    network = MLPArchitecture(20).with_layer(64).with_layer(4, "softmax")
    for chunks in (20, 20, 20_000):  # The first compiles.
        trainer = MLPTrainer(network, "cross_entropy", AdamW(), 40_000, 128, 100, replicas=2)
        trainer.fit(da.from_array(X, (len(X) // chunks, -1)), y)
        seconds = [record["seconds"] for record in trainer.history_]
        table.row(f"{chunks:,}", f"{seconds[0]:.1f}", f"{1000 * np.median(np.diff(seconds)):.1f}")


def checkpoints():
    table = Table("A default fit of 300,000 rows", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        X, y = to_zarr(f"{folder}/data", *learnable(300_000, 54, 7))
        times = {False: [], True: []}
        for run in range(7):  # The first compiles.
            model = MLPClassifier(random_state=0, checkpoint=f"{folder}/{run}" if run % 2 else None)
            start = time.perf_counter()
            model.fit(X, y)
            times[bool(run % 2)].append(time.perf_counter() - start)
    table.row("Without checkpoints", f"{np.median(times[False][1:]):.2f}")
    table.row("With", f"{np.median(times[True]):.2f}")


if __name__ == "__main__":
    cluster_costs()
    projection()
    many_chunks()
    checkpoints()

"""Inject faults into fits at random moments, and compare the weights with an undisturbed fit's.

The cluster's workers and each driver are real processes. A driver logs what it does, so that
the phase in which a fault struck can be read back. `--long` instead runs 5,000 iterations, and
shows that memory and time stay flat.
"""

import argparse
import gc
import multiprocessing
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import dask
import numpy as np
import psutil
from harness import Table, learnable, running_on, to_zarr

FAULTS = (
    "kill a worker",
    "kill all workers",
    "add a worker",
    "kill the driver",
    "SIGTERM the driver",
)
PHASES = ("statistics", "shuffle", "training", "checkpoint write", "training")
INTERVAL = 0.25


class Log:
    """A callback that appends a line for each phase and iteration."""

    def __init__(self, path):
        self.path = path

    def on_phase(self, name):
        with open(self.path, "a") as file:
            file.write(f"{time.time()} {name}\n")

    def __call__(self, report):
        self.on_phase(f"training {report.iteration}")

    def lines(self):
        text = Path(self.path).read_text() if os.path.exists(self.path) else ""
        return [line.split(" ", 1) for line in text.split("\n")[:-1]]

    def phase(self):
        return [name.rstrip("0123456789 ") for _, name in self.lines()] or ["start"]


def drive(address, data, folder):
    from distributed import Client

    import daskmlp

    log, fsync = Log(f"{folder}/log"), os.fsync

    def slow_disk(descriptor):
        # A write takes a millisecond or two; a slow disk gives a fault the time to hit one.
        log.on_phase("checkpoint write")
        time.sleep(0.08)
        fsync(descriptor)
        log.on_phase("training")

    os.fsync = slow_disk
    model = daskmlp.MLPClassifier(
        (64, 64), max_epochs=3, replicas=2, random_state=0, callbacks=log,
        checkpoint=f"{folder}/fit", checkpoint_interval=INTERVAL,
    )  # fmt: skip
    with Client(address):
        dataset = daskmlp.read_dataset(data)
        try:
            model.fit(dataset.X, dataset.y)
        except KeyboardInterrupt:
            return
    np.save(f"{folder}/weights.npy", model.model_.parameters)


def disturbed_fit(client, data, fault, phase, rng):
    """Return the weights, the phase that the fault hit, and the seconds of training repeated."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["daskmlp.estimators.classifier", "daskmlp.io.reading"])
    with tempfile.TemporaryDirectory() as folder:
        log, hit, repeated = Log(f"{folder}/log"), None, 0.0

        def start():
            process = context.Process(target=drive, args=(client.scheduler.address, data, folder))
            process.start()
            return process

        workers, driver = list(client.run(os.getpid).values()), start()
        if fault:
            # Statistics and the shuffle last a moment; training has some 20 iterations.
            earliest = rng.randrange(1, 16) if phase in ("training", "checkpoint write") else 0
            while driver.is_alive() and (log.phase()[-1] != phase or len(log.lines()) <= earliest):
                time.sleep(0.003)
            time.sleep(rng.uniform(0, 0.05))
            hit = log.phase()[-1] if driver.is_alive() else "after the fit"
            if fault == "add a worker":
                threading.Thread(target=client.cluster.scale, args=(3,)).start()
            elif "driver" in fault:
                os.kill(driver.pid, signal.SIGKILL if "kill" in fault else signal.SIGTERM)
            else:
                for pid in workers if "all" in fault else [rng.choice(workers)]:
                    os.kill(pid, signal.SIGKILL)
        driver.join()
        if fault and "driver" in fault:
            before = {name: float(at) for at, name in log.lines() if name[-1].isdigit()}
            count = len(log.lines())
            start().join()
            again = [before[name] for _, name in log.lines()[count:] if name in before]
            repeated = max(again, default=0) - min(again, default=0)
        back_to_two_workers(client, grown=fault == "add a worker")
        return np.load(f"{folder}/weights.npy"), hit, repeated


def back_to_two_workers(client, grown):
    def reaches(count):
        for _ in range(150):
            if len(client.nthreads()) == count:
                return True
            time.sleep(0.1)
        return False

    if grown and reaches(3):
        client.cluster.scale(2)
    while not reaches(2):  # A nanny does not always bring its worker back.
        client.cluster.scale(0)
        reaches(0)
        client.cluster.scale(2)


def inject(count, seed):
    rng = random.Random(seed)
    X, y = learnable(200_000, 40, 4)
    order = np.argsort(y, kind="stable")
    # Dask would drop a killed worker from the cluster if its nanny took 15 s to bring it back.
    dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with tempfile.TemporaryDirectory() as data, running_on(2) as client:
        to_zarr(data, X[order], y[order])
        expected, *_ = disturbed_fit(client, data, None, None, rng)
        cases = [(fault, phase) for fault in FAULTS for phase in PHASES] * count
        cases = rng.sample(cases[:count], count)
        table, phases, identical, worst = (
            Table("Fault", "Phase", "Identical", "Seconds repeated"),
            Counter(),
            0,
            0,
        )
        for fault, phase in cases:
            weights, hit, repeated = disturbed_fit(client, data, fault, phase, rng)
            same = np.array_equal(weights, expected)
            table.row(fault, hit, same, f"{repeated:.2f}")
            phases[hit] += 1
            identical, worst = identical + same, max(worst, repeated)
    print(
        f"\n{identical} of {count} identical; {worst:.2f} s repeated at most; interval {INTERVAL} s"
    )
    print(dict(phases))


def long_fit(iterations=5000):
    from distributed import Client

    from daskmlp import SGD, MLPArchitecture, MLPTrainer

    table, last = (
        Table(
            "Iteration", "ms each", "Driver MB", "Scheduler MB", "Workers MB", "Scheduler's tasks"
        ),
        [0],
    )
    ours, theirs = multiprocessing.Pipe()
    host = multiprocessing.get_context("spawn").Process(target=host_cluster, args=(theirs,))
    host.start()
    with Client(ours.recv()) as client:
        pids = [os.getpid(), host.pid, *client.run(os.getpid).values()]

        def tasks():
            return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

        def watch(report):
            if report.iteration % (iterations // 5) == 0:
                gc.collect()
                driver, scheduler, *workers = (
                    psutil.Process(pid).memory_info().rss >> 20 for pid in pids
                )
                each = (report.seconds - last[0]) * 5000 / iterations
                table.row(report.iteration, f"{each:.1f}", driver, scheduler, workers, tasks())
                last[0] = report.seconds

        network = MLPArchitecture(20).with_layer(64).with_layer(4, "softmax")
        trainer = MLPTrainer(
            network, "cross_entropy", SGD(), iterations, 32, 1, replicas=2, callbacks=watch
        )
        trainer.fit(*learnable(10_000, 20, 4))
        time.sleep(1)
        print(f"\nTasks left on the scheduler: {tasks()}")
    ours.send("done")
    host.join()


def host_cluster(pipe):
    with running_on(2) as client:
        pipe.send(client.scheduler.address)
        pipe.recv()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--long", action="store_true")
    arguments = parser.parse_args()
    long_fit() if arguments.long else inject(arguments.faults, arguments.seed)

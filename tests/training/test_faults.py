"""Fits on real worker processes that die, join and leave."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster, SchedulerPlugin

from daskmlp import MLPClassifier, load
from daskmlp.execution.active import active_scheduler

DATA = """
import numpy as np
X = np.random.default_rng(0).normal(size=(4000, 5))
X = X[np.argsort(X[:, 0] > X[:, 1])]  # By label, so that there is a shuffle to disturb.
y = X[:, 0] > X[:, 1]
"""
exec(DATA, namespace := {})
X, y = namespace["X"], namespace["y"]
SETTINGS = {
    "hidden_layer_sizes": (16,),
    "replicas": 2,
    "members": 2,
    "random_state": 0,
    "local_iterations": 8,
    "batch_size": 64,
    "max_epochs": 8,
}
LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 500)


def fit(**settings):
    return MLPClassifier(**SETTINGS | settings).fit(da.from_array(X, (500, 5)), y)


@pytest.fixture
def undisturbed(cluster, cache={}):  # noqa: B006
    if not cache:
        with Client(cluster):
            cache["weights"] = fit().model_.parameters
    return cache["weights"]


@contextmanager
def own_cluster(workers):
    with LocalCluster(n_workers=workers, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


class Faults:
    """A callback that acts at the start of given phases and after given iterations."""

    def __init__(self, actions):
        self.actions, self.phases = actions, []

    def on_phase(self, name):
        self.phases.append(name)
        self.actions.pop(name, lambda: None)()

    def __call__(self, report):
        self.actions.pop(report.iteration, lambda: None)()


def kill(client, count):
    for pid in list(client.run(os.getpid).values())[:count]:
        os.kill(pid, signal.SIGKILL)


def tasks_left(client):
    for _ in range(50):
        if not client.cluster.scheduler.tasks:
            break
        time.sleep(0.1)
    return list(client.cluster.scheduler.tasks)


@pytest.mark.parametrize(("killed", "moment"), [(1, 5), (2, 5)])
def test_killed_workers_change_nothing(killed, moment, undisturbed):
    with own_cluster(2) as client:
        faults = Faults({moment: lambda: kill(client, killed)})
        model = fit(callbacks=faults)
        assert not faults.actions
        assert not tasks_left(client)
    np.testing.assert_array_equal(model.model_.parameters, undisturbed)


def test_tables_outlast_a_killed_worker_and_a_stopped_driver(tmp_path):
    words = scipy.sparse.random(len(X), 1100, 0.01, random_state=0)
    wide = pd.DataFrame.sparse.from_spmatrix(words)
    wide["user"], wide["vector"] = pd.Categorical(np.arange(len(X)) // 5), list(X)

    def weights(**settings):
        return (
            MLPClassifier(**SETTINGS | {"max_epochs": 3} | settings).fit(wide, y).model_.parameters
        )

    with own_cluster(2) as client:
        expected, faults = weights(), Faults({2: lambda: kill(client, 1)})
        weights(callbacks=[faults, lambda report: report.iteration == 5], checkpoint=tmp_path)
        assert not faults.actions
        np.testing.assert_array_equal(weights(checkpoint=tmp_path), expected)


@pytest.mark.parametrize("step", ["shuffle-scatter", "shuffle-mix"])
def test_a_worker_killed_within_the_shuffle_changes_nothing(step, undisturbed):
    class Killer(SchedulerPlugin):
        def transition(self, key, start, finish, *args, worker=None, **kwargs):
            if step in str(key) and finish == "memory" and len(pids) == 2 and worker in pids:
                os.kill(pids.pop(worker), signal.SIGKILL)  # It holds the only copy of a result.

    with own_cluster(2) as client:
        pids = client.run(os.getpid)
        client.cluster.scheduler.add_plugin(Killer())
        model = fit()
        assert len(pids) == 1
        assert not tasks_left(client)
    np.testing.assert_array_equal(model.model_.parameters, undisturbed)


def test_workers_that_join_and_leave_change_nothing(undisturbed):
    with own_cluster(1) as client:
        scale = client.cluster.scale
        faults = Faults(
            {
                2: lambda: (scale(2), client.wait_for_workers(2)),
                20: lambda: scale(1),
            }
        )
        model = fit(callbacks=faults)
        assert not faults.actions
    np.testing.assert_array_equal(model.model_.parameters, undisturbed)


def test_an_adaptive_cluster_scales_up_from_nothing(undisturbed):
    with own_cluster(0) as client:
        client.cluster.adapt(minimum=0, maximum=2, interval="1.5s")
        faults = Faults({})
        model = fit(callbacks=faults)
        with active_scheduler() as scheduler:
            assert scheduler.resources.threads == 2  # What was declared, not what has arrived.
    assert faults.phases[0] == "waiting for a worker"
    np.testing.assert_array_equal(model.model_.parameters, undisturbed)


def test_the_wait_for_a_worker_can_be_limited():
    with own_cluster(0), dask.config.set({"daskmlp.worker-timeout": 0.5}):
        with pytest.raises(TimeoutError, match=r"no worker for 0\.5 s"):
            fit()


def test_a_killed_driver_resumes(cluster, undisturbed, tmp_path):
    script = DATA + textwrap.dedent(f"""
        import os, sys, dask.array as da, distributed, daskmlp, daskmlp.execution.sizes
        daskmlp.execution.sizes.PARTITION_ROWS = 500
        client = distributed.Client({cluster.scheduler_address!r})
        def die(report):
            print(report.iteration, flush=True)
            if report.iteration == int(sys.argv[1]):
                os.kill(os.getpid(), 9)
        model = daskmlp.MLPClassifier(**{SETTINGS}, callbacks=die, checkpoint="fit")
        model.set_params(checkpoint_interval=0)
        model.fit(da.from_array(X, (500, 5)), y).save("model")
    """)
    run = {"cwd": tmp_path, "capture_output": True, "text": True}
    assert subprocess.run([sys.executable, "-c", script, "7"], **run).returncode == -signal.SIGKILL
    assert (
        subprocess.run([sys.executable, "-c", script, "0"], **run, check=True).stdout.split()[0]
        == "8"
    )
    np.testing.assert_array_equal(load(tmp_path / "model").model_.parameters, undisturbed)


def test_a_lost_scheduler_ends_the_fit_and_leaves_the_checkpoint(cluster, undisturbed, tmp_path):
    file = tmp_path / "scheduler.json"
    command = [sys.executable, "-m", "dask"]
    common = ["--scheduler-file", file, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    scheduler = subprocess.Popen([*command, "scheduler", *common, "--port", "0"])
    worker = subprocess.Popen([*command, "worker", *common, "--nthreads", "1", "--no-nanny"])
    try:
        client = Client(scheduler_file=str(file), timeout=60)
        with pytest.raises(ConnectionError, match="scheduler was lost"):
            fit(checkpoint=tmp_path / "fit", callbacks=Faults({3: scheduler.kill}))
        client.close(timeout=5)
    finally:
        for process in (scheduler, worker):
            process.kill()
            process.wait()
    with Client(cluster):
        np.testing.assert_array_equal(
            fit(checkpoint=tmp_path / "fit").model_.parameters, undisturbed
        )


def test_several_fits_share_a_cluster(undisturbed, client):
    together = threading.Barrier(3)
    with ThreadPoolExecutor(3) as pool:
        faults = lambda: Faults({"training": lambda: together.wait(60)})  # noqa: E731
        models = list(pool.map(lambda seed: fit(random_state=seed, callbacks=faults()), [0, 1, 0]))
    same = [np.array_equal(model.model_.parameters, undisturbed) for model in models]
    assert same == [True, False, True]
    assert not tasks_left(client)


def test_the_schedulers_tasks_stay_few_and_go_after_an_interrupt(client):
    counts = []

    def count(report):
        counts.append(len(client.cluster.scheduler.tasks))
        if report.iteration == 300:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as held_traceback:
        fit(local_iterations=1, max_epochs=50, early_stopping=False, callbacks=count)
    assert max(counts[200:]) <= 1.2 * max(counts[:100])
    assert held_traceback.tb is not None
    assert not tasks_left(client)


def test_a_worker_with_another_version_or_none_is_named(client):
    first, second = client.nthreads()

    def spoil(missing):
        import daskmlp

        sys.real_daskmlp = daskmlp, daskmlp.__version__
        daskmlp.__version__ = "0.0.1"
        if missing:
            sys.modules["daskmlp"] = None

    def restore():
        sys.modules["daskmlp"], sys.modules["daskmlp"].__version__ = sys.real_daskmlp

    client.run(spoil, False, workers=[first])
    client.run(spoil, True, workers=[second])
    try:
        with pytest.raises(ImportError, match=f"{first} has 0.0.1; {second} has no daskmlp"):
            fit()
    finally:
        client.run(restore)


def test_neither_workers_nor_the_driver_import_what_they_do_not_need():
    script = DATA + textwrap.dedent(f"""
        import sys, distributed, daskmlp
        if __name__ == "__main__":
            with distributed.Client(n_workers=1, **{LOOPBACK}) as client:
                daskmlp.MLPClassifier(max_epochs=1).fit(X, y)
                assert "jax" not in sys.modules  # So it cannot take a worker's GPU.
                assert not any(client.run(lambda: "sklearn" in sys.modules).values())
    """)
    subprocess.run([sys.executable, "-c", script], check=True)

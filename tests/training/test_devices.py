import importlib.util
import os
import pickle
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest

from daskmlp import MLPClassifier, load
from daskmlp.data.rows import Rows
from daskmlp.estimators.recipe import SETTINGS, Recipe, Workload
from daskmlp.execution.devices import Device, card_index, device_for, local_device
from daskmlp.inference.placement import compiled_forward
from daskmlp.training import tasks
from daskmlp.training.plan import Piece

X = np.random.default_rng(0).normal(size=(5000, 8)).astype("float32")
y = X[:, 0] * X[:, 1] > 0
needs_gpu = pytest.mark.skipif(not importlib.util.find_spec("jax_plugins"), reason="needs a GPU")


def test_auto_takes_the_gpu_only_if_every_worker_has_one():
    assert device_for("auto", {"a": 80, "b": 40}) == Device("gpu", 40)
    assert device_for("auto", {"a": 80, "b": None}) == Device("cpu")
    with pytest.raises(ValueError, match="no GPU in b"):
        device_for("gpu", {"a": 80, "b": None})


@pytest.mark.skipif(not needs_gpu.args[0], reason="needs a machine without a GPU")
def test_workers_without_a_gpu_are_named(client):
    with pytest.raises(ValueError, match=", ".join(sorted(client.nthreads()))):
        MLPClassifier(device="gpu").fit(X, y)


def test_each_worker_takes_its_own_card():
    assert [card_index(2, name, None) for name in range(4)] == [0, 1, 0, 1]
    assert card_index(2, 1, visible="1,0") == 0  # dask-cuda lists a worker's own card first.
    assert card_index(1, "worker-7f9", None) == 0


def test_a_gpu_gets_larger_batches_and_more_local_steps():
    auto = dict.fromkeys(SETTINGS, "auto") | {"replicas": 1}
    cpu, gpu = (
        Recipe.choose(auto, Workload(10**9, 54, 150_000, 1, True, d)) for d in ("cpu", "gpu")
    )
    assert gpu.batch_size > cpu.batch_size
    assert gpu.local_iterations > 4 * cpu.local_iterations


def test_starting_jax_leaves_nothing_for_later_workers_to_inherit():
    assert local_device("cpu").platform == "cpu"
    assert "PJRT_NPROC" not in os.environ


def test_the_compiled_forward_pass_gives_what_numpy_gives():
    model = MLPClassifier((16,), max_epochs=1, members=2).fit(X, y).to_model()
    network, rows = model.network, model.encoding.encode(X[:50])
    np.testing.assert_allclose(
        compiled_forward(network, 64, "cpu")(rows), network.apply(rows), atol=1e-5
    )


@needs_gpu
def test_bulk_prediction_on_a_gpu_matches_the_cpus():
    model = MLPClassifier(max_epochs=1, device="gpu").fit(X, y)
    lazy = model.predict_proba(da.from_array(X, (1000, 8)))
    np.testing.assert_allclose(lazy.compute(), model.predict_proba(X), atol=1e-2)


@needs_gpu
@pytest.mark.parametrize(("first", "second"), [("gpu", "cpu"), ("cpu", "gpu")])
def test_a_fit_moves_between_devices(first, second, tmp_path):
    settings = {"random_state": 0, "checkpoint": tmp_path / "fit"}
    MLPClassifier(device=first, callbacks=lambda r: r.iteration == 3, **settings).fit(X, y)
    MLPClassifier(device=second, **settings).fit(X, y).save(tmp_path / "model")
    assert load(tmp_path / "model").score(X, y) > 0.95


def test_a_piece_that_arrives_from_another_worker_does_not_start_jax():
    # Started outside a task, JAX would take every core, and give other last bits.
    piece = tasks.load(Rows(X, y.astype(int)), Piece(0, 0, 5000), 5120, 0, "float32", "cpu", None)
    script = "import pickle, sys; pickle.load(sys.stdin.buffer); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(piece), check=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(piece)).rows().x[:5000], X)

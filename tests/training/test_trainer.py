import logging
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
import zarr
from distributed import get_task_stream

from daskmlp import (
    SGD,
    AdamW,
    DivergenceError,
    MLPArchitecture,
    MLPTrainer,
    MultilayerPerceptron,
    Nesterov,
    RProp,
    UpdatesStrategy,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 3))
y = X @ [1.0, -2.0, 0.5] + 0.3
LINEAR = MLPArchitecture(3).with_layer(1, "linear")
START = MultilayerPerceptron(LINEAR, [0.1, 0.2, 0.3, 0.4], "float64")
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])


def linear_trainer(**settings):
    return MLPTrainer(**{"architecture": LINEAR, "max_iterations": 200, "seed": 0} | settings)


def sgd(gradient, state, step):
    return -0.1 * gradient, state


def nesterov(gradient, state, step):
    velocity = 0.7 * state[0] + gradient
    return -0.1 * (gradient + 0.7 * velocity), np.array([velocity, state[1]])


def adam(gradient, state, step):
    mean, square = 0.9 * state[0] + 0.1 * gradient, 0.999 * state[1] + 0.001 * gradient**2
    change = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return -0.1 * change, np.array([mean, square])


def rprop(gradient, state, step):
    agreement = np.sign(gradient) * state[1]
    size = (0.1 if step == 1 else np.exp(state[0])) * np.select(
        [agreement > 0, agreement < 0], [1.2, 0.5], 1
    )
    sign = np.sign(gradient) * (agreement >= 0)
    return -sign * size, np.array([np.log(size), sign])


def by_hand(sizes, rule, gain=1.0, momentum=0.0, weight=None):
    """Two global iterations of full-batch steps, three and then two, on a linear model."""
    weight = np.ones(len(X)) if weight is None else weight / weight.mean()
    parts = np.split(np.c_[X, np.ones(len(X)), y, weight], np.cumsum(sizes)[:-1])
    flat, state, velocity = START.parameters, np.zeros((2, 4)), 0
    for steps in ([1, 2, 3], [4, 5]):
        flats, states = [], []
        for part in parts:
            local, local_state, rows = flat, state, part[:, :4]
            for step in steps:
                gradient = 2 * rows.T @ (part[:, 5] * (rows @ local - part[:, 4])) / len(part)
                change, local_state = rule(gradient, local_state, step)
                local = local + change
            flats.append(local)
            states.append(local_state)
        change = np.average(flats, axis=0, weights=sizes) - flat
        velocity = momentum * velocity + change
        flat = flat + gain * (change + momentum * velocity)
        state = np.average(states, axis=0, weights=sizes)
    return flat


@pytest.mark.parametrize(
    ("strategy", "reference"),
    [
        (SGD(0.1), {"rule": sgd}),
        (SGD(0.1), {"rule": sgd, "weight": RNG.random(100) * 7}),
        (Nesterov(0.1, 0.7), {"rule": nesterov}),
        (RProp(), {"rule": rprop}),
        (AdamW(0.1, weight_decay=0), {"rule": adam}),
        (optax.adam(0.1), {"rule": adam}),
        (UpdatesStrategy(SGD(0.1), "sum"), {"rule": sgd, "gain": 3}),
        (
            UpdatesStrategy(SGD(0.1), "average", 0.7, 0.8),
            {"rule": sgd, "gain": 0.7, "momentum": 0.8},
        ),
    ],
)
def test_two_iterations_on_unequal_partitions_match_numpy(strategy, reference, anywhere):
    sizes = (70, 1, 29)
    trainer = MLPTrainer(LINEAR, "mse", strategy, 5, 100, 3, dtype="float64")
    model = trainer.update(START, da.from_array(X, (sizes, 3)), y, reference.get("weight"))
    np.testing.assert_allclose(model.parameters, by_hand(sizes, **reference), rtol=1e-9)
    assert [record["step"] for record in trainer.history_] == [3, 5]
    assert START.parameters.tolist() == [0.1, 0.2, 0.3, 0.4]


@pytest.mark.parametrize("replicas", [1, 2, 7])
def test_every_row_has_equal_influence_whatever_the_chunks(replicas, monkeypatch):
    # Each row has a weight of its own, which moves only when that row is visited.
    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 8)
    architecture = MLPArchitecture(56).with_layer(1, "linear", bias=False)
    rows = da.from_array(np.eye(56), ((1, 40, 0, 15), 56))
    trainer = MLPTrainer(architecture, "l1", SGD(0.01), 56 // replicas, 1, 5, 0, replicas=replicas)
    model = trainer.update(MultilayerPerceptron(architecture, np.zeros(56)), rows, np.ones(56))
    np.testing.assert_allclose(model.parameters, 0.01 / replicas, rtol=1e-5)


@pytest.mark.parametrize(
    ("optimizer", "chunk", "local"),
    [
        (SGD(0.2), 4, 50),
        (Nesterov(0.1, 0.7), 4, 50),
        (RProp(), 4, 50),
        (SGD(0.2), 1, 5),
        (Nesterov(0.1, 0.7), 1, 5),
    ],
)
def test_ignites_xor_example(optimizer, chunk, local):
    architecture = MLPArchitecture(2).with_layer(10, "relu").with_layer(1, "sigmoid", bias=False)
    solved = 0
    for seed in range(8):
        trainer = MLPTrainer(architecture, "mse", optimizer, 3000, 4, local, seed, target_loss=2e-3)
        model = trainer.fit(da.from_array(XOR[0], (chunk, 2)), XOR[1])
        solved += np.array_equal(model.apply(XOR[0]).ravel() > 0.5, XOR[1])
    assert solved >= 6


def test_the_driver_gets_one_update_from_64_partitions(client):
    def states_sent_to_clients(dask_worker):
        log = dask_worker.transfer_outgoing_log
        sent = [key for entry in log if entry["who"] is None for key in entry["keys"]]
        log.clear()
        return sent

    client.run(states_sent_to_clients)
    with get_task_stream() as stream:
        linear_trainer(max_iterations=50).fit(da.from_array(X[:64], (1, 3)), y[:64])
    sent = [key for keys in client.run(states_sent_to_clients).values() for key in keys]
    assert [dask.utils.key_split(key) for key in sent if "size" not in key] == ["global-update"]
    assert sum("local-steps" in str(entry["key"]) for entry in stream.data) == 64


def chunk_layouts(tmp_path):
    table = dd.from_pandas(pd.DataFrame(X).assign(y=y), npartitions=2)
    stored = zarr.create_array(tmp_path / "X.zarr", data=X, chunks=(50, 2))
    return [
        (da.from_array(X, (50, 3)), da.from_array(y, ((51, 49),))),
        (da.from_array(X, (50, 1)), y),
        (table[[0, 1, 2]].values, table.y.values),
        (da.from_array(X, ((50, 0, 50), 3)), y[:, None]),
        (stored, y),
    ]


def test_the_layout_of_chunks_does_not_change_the_model(tmp_path, anywhere):
    expected = linear_trainer(batch_size=16).fit(da.from_array(X, (50, 3)), y)
    assert expected.parameters == pytest.approx([1, -2, 0.5, 0.3], abs=1e-4)
    for features, targets in chunk_layouts(tmp_path):
        model = linear_trainer(batch_size=16).fit(features, targets)
        np.testing.assert_array_equal(model.parameters, expected.parameters)


@pytest.mark.parametrize("replicas", ["all", 2])
def test_streaming_gives_the_cached_weights(replicas, monkeypatch):
    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 10)
    trainer = linear_trainer(batch_size=4, replicas=replicas, max_iterations=30, local_iterations=4)
    cached = trainer.fit(da.from_array(X, (10, 3)), y)
    for limit in ("1kB", "120kB"):  # Room for no piece, and for four.
        with dask.config.set({"daskmlp.memory-limit": limit}):
            streamed = trainer.fit(da.from_array(X, (10, 3)), y)
        np.testing.assert_array_equal(streamed.parameters, cached.parameters)


def test_an_expensive_graph_runs_once_even_when_nothing_is_cached():
    calls = []
    costly = da.from_array(X, (25, 3)).map_blocks(lambda b: calls.append(1) or b, meta=X[:0])
    with dask.config.set({"daskmlp.memory-limit": "1kB"}):
        linear_trainer().fit(costly, y)
    assert len(calls) == 4


def test_own_functions_train_as_ours_do_and_compile_once(client):
    architecture = MLPArchitecture(3).with_layer(5, "tanh").with_layer(1, "linear")
    own = MLPArchitecture(3).with_layer(5, lambda x: jnp.tanh(x)).with_layer(1, "linear")
    rows = da.from_array(X, ((40, 35, 25), 3))
    expected = linear_trainer(architecture=architecture).fit(rows, y)

    def programs():
        from daskmlp.execution.compiling import _slot

        return _slot.cache_info().misses

    before = client.run(programs)
    model = linear_trainer(architecture=own, loss=lambda p, t: jnp.mean((p - t) ** 2)).fit(rows, y)
    np.testing.assert_allclose(model.parameters, expected.parameters, atol=1e-4)
    # On each worker: the optimizer's first state, and the local steps.
    assert [count - before[worker] for worker, count in client.run(programs).items()] == [2, 2]


def test_threads_share_one_compilation(caplog):
    architecture = MLPArchitecture(3).with_layer(11, "silu").with_layer(1, "linear")
    with caplog.at_level(logging.DEBUG, "daskmlp.training.compiled"):
        linear_trainer(architecture=architecture).fit(da.from_array(X, ((60, 33, 7), 3)), y)
    assert sum("descend" in message for message in caplog.messages) == 1


@pytest.mark.parametrize(
    "optimizer",
    [optax.lbfgs(), optax.noisy_sgd(0.1, 1e-6, key=0), optax.adafactor(0.05), optax.polyak_sgd()],
)
def test_unusual_optax_optimizers_work(optimizer):
    model = linear_trainer(update_strategy=optimizer, max_iterations=300).fit(X, y)
    assert np.mean((model.apply(X).ravel() - y) ** 2) < 0.05


def test_class_numbers_stand_for_one_hot_rows():
    architecture = MLPArchitecture(3).with_layer(3, "softmax")
    trainer, labels = (
        linear_trainer(architecture=architecture, loss="cross_entropy"),
        X.argmax(axis=1),
    )
    np.testing.assert_allclose(
        trainer.fit(X, labels).parameters, trainer.fit(X, np.eye(3)[labels]).parameters, atol=1e-5
    )


@pytest.mark.parametrize(
    ("criterion", "iterations"),
    [
        ({"callbacks": [lambda report: report.iteration == 3]}, 3),
        ({"time_limit": 0}, 1),
        ({"target_loss": 1e-6}, 2),
        ({"tolerance": 1e-3, "patience": 2}, 4),
    ],
)
def test_stop_criteria(criterion, iterations, anywhere):
    trainer = linear_trainer(max_iterations=5000, **criterion)
    model = trainer.fit(X, y)
    assert len(trainer.history_) == iterations
    same_length = linear_trainer(max_iterations=50 * iterations).fit(X, y)
    np.testing.assert_array_equal(model.parameters, same_length.parameters)


def test_update_with_no_rows_returns_the_model():
    assert linear_trainer().update(START, X[:0], y[:0]) is START


def test_a_model_holds_nothing_of_its_cluster(client):
    assert b"distributed" not in pickle.dumps(linear_trainer().fit(X, y))


def spoiled(values, value):
    values = values.copy()
    values[57] = value
    return values


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X[:0], y[:0]), "no rows"),
        ((X[:, :2], y), "takes 3 inputs, but X has 2"),
        ((X, X), "1 outputs, but y has 3"),
        ((X[:, 0], y), "shape"),
        ((X, y.astype(str)), "y must hold real numbers"),
        ((da.from_array(spoiled(X, np.nan), (25, 3)), y), r"X contains NaN .* row 57 \(chunk 2\)"),
        ((da.from_array(X, (25, 3)), spoiled(y, np.inf)), r"y contains NaN .* \(chunk 2\)"),
        ((X, y, spoiled(np.ones(100), -1)), "sample_weight is negative in row 57"),
        ((X, y, np.zeros(100)), "weights are zero"),
    ],
)
def test_bad_data_is_named(data, message, anywhere):
    with pytest.raises(ValueError, match=message):
        linear_trainer().fit(*data)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch_size": 0}, "batch_size must be an integer of at least 1, not 0"),
        ({"replicas": "auto"}, "replicas must be .* or 'all'"),
        ({"loss": "hingee"}, "Unknown loss"),
        ({"loss": "log"}, "Targets must be from 0 to 1"),
        ({"update_strategy": "adam"}, "optimizer must be"),
        ({"dtype": "float16"}, "dtype must be"),
        ({"device": "gpu"}, "finds no GPU"),
        ({"architecture": MLPArchitecture(3).with_layer(1, "step")}, "gradient is zero"),
        ({"architecture": MLPArchitecture(3).with_layer(2, "softmax")}, "not a class number"),
        ({"loss": lambda p, t: np.abs(np.asarray(p) - t)}, "cannot be compiled"),
        (
            {"architecture": MLPArchitecture(3).with_layer(1, lambda x: x if x > 0 else 0)},
            "jnp.where",
        ),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        linear_trainer(**settings).fit(X, y)


@pytest.mark.parametrize("optimizer", [SGD(1e3), AdamW(1e6)])
def test_a_huge_rate_is_reported_as_divergence(optimizer):
    with pytest.raises(DivergenceError, match="Lower the learning rate"):
        linear_trainer(update_strategy=optimizer).fit(X, y)


def test_large_targets_are_not_mistaken_for_divergence():
    model = linear_trainer().fit(X, y * 1e6)
    assert model.parameters == pytest.approx([1e6, -2e6, 0.5e6, 0.3e6], rel=1e-4)

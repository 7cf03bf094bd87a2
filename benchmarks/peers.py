"""The peers. Each trains an epoch at a time, and yields a function that predicts.

They get scaled, shuffled rows in memory, and Adam at a constant 0.001 unless told otherwise.
"""

import itertools
import math
import multiprocessing
import os
import tempfile
import time
from dataclasses import dataclass

import numpy as np
from harness import CORES


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    hidden: tuple = (256, 256)
    batch: int = 200
    seed: int = 0
    threads: int = CORES

    @property
    def classes(self):
        return None if self.y.dtype.kind == "f" else np.arange(self.y.max() + 1)


def _scikit_learn_model(problem, **settings):
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from threadpoolctl import threadpool_limits

    threadpool_limits(problem.threads)
    kind = MLPRegressor if problem.classes is None else MLPClassifier
    model = kind(
        hidden_layer_sizes=problem.hidden,
        batch_size=problem.batch,
        random_state=problem.seed,
        **settings,
    )
    classes = {} if problem.classes is None else {"classes": problem.classes}
    return model, classes, "predict" if problem.classes is None else "predict_proba"


def scikit_learn(problem):
    model, classes, predict = _scikit_learn_model(problem)
    yield None
    while True:
        model.partial_fit(problem.X, problem.y, **classes)
        yield getattr(model, predict)


def dask_ml(problem):
    import dask.array as da
    from dask_ml.wrappers import Incremental

    model, classes, predict = _scikit_learn_model(problem)
    wrapper = Incremental(model, random_state=problem.seed)
    X, y = da.from_array(problem.X, (20_000, -1)), da.from_array(problem.y, 20_000)
    yield None
    while True:
        wrapper.partial_fit(X, y, **classes)
        yield getattr(wrapper.estimator_, predict)


def torch_network(sizes):
    from torch import nn

    layers = [part for pair in itertools.pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def pytorch(problem, epochs=None, rate=1e-3, rank=0, ranks=1):
    """A tight loop with fused Adam; given `epochs`, AdamW with warm-up and cosine decay."""
    import torch

    torch.set_num_threads(problem.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(problem.seed)
    share = len(problem.X) // ranks
    X, y = (
        torch.from_numpy(part[rank * share : (rank + 1) * share]) for part in (problem.X, problem.y)
    )
    regress = problem.classes is None
    y = y[:, None] if regress else y.long()
    network = torch_network([X.shape[1], *problem.hidden, 1 if regress else len(problem.classes)])
    model = torch.nn.parallel.DistributedDataParallel(network) if ranks > 1 else network
    loss = torch.nn.functional.mse_loss if regress else torch.nn.functional.cross_entropy
    if epochs:
        optimizer = torch.optim.AdamW(model.parameters(), rate, (0.9, 0.95), fused=True)
    else:
        optimizer = torch.optim.Adam(model.parameters(), rate, fused=True)
    total, step = (epochs or 1) * math.ceil(len(X) / problem.batch), 0

    def predict(rows):
        with torch.no_grad():
            output = network(torch.from_numpy(rows))
        return (output if regress else output.softmax(1)).numpy()

    yield None
    for _ in range(epochs) if epochs else itertools.count():
        for batch in torch.randperm(len(X)).split(problem.batch):
            if epochs:
                step += 1
                factor = min(1, 20 * step / total) * (1 + math.cos(math.pi * step / total)) / 2
                optimizer.param_groups[0]["lr"] = rate * factor
            optimizer.zero_grad()
            loss(model(X[batch]), y[batch]).backward()
            optimizer.step()
        yield predict


def _rank(problem, rank, meeting):
    import torch.distributed

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{meeting}", world_size=CORES, rank=rank)
    problem.threads = 1
    return pytorch(problem, rank=rank, ranks=CORES)


def _follow(*arguments):
    for _ in _rank(*arguments):
        pass


def pytorch_ddp(problem):
    with tempfile.TemporaryDirectory() as folder:
        spawn = multiprocessing.get_context("spawn")
        others = [
            spawn.Process(target=_follow, args=(problem, r, f"{folder}/m")) for r in range(1, CORES)
        ]
        for process in others:
            process.start()
        try:
            yield from _rank(problem, 0, f"{folder}/m")
        finally:
            for process in others:
                process.kill()


PEERS = {
    "PyTorch": pytorch,
    "scikit-learn": scikit_learn,
    "dask-ml": dask_ml,
    "PyTorch DDP": pytorch_ddp,
}


def timed_epochs(epochs):
    """Yield the training time so far and the predictor; set-up and evaluation are not timed."""
    next(epochs)
    total, start = 0.0, time.perf_counter()
    try:
        for predict in epochs:
            total += time.perf_counter() - start
            yield total, predict
            start = time.perf_counter()
    finally:
        epochs.close()


def with_best_threads(peer, problem):
    """Set the number of threads with which a peer is quickest on a few thousand rows."""

    def seconds(threads):
        rows = slice(20 * problem.batch)
        trial = Problem(
            problem.X[rows], problem.y[rows], problem.hidden, problem.batch, threads=threads
        )
        times = [total for total, _ in itertools.islice(timed_epochs(peer(trial)), 4)]
        return min(np.diff(times))

    if peer is not pytorch_ddp:
        problem.threads = min({1, CORES}, key=seconds)
    return problem


def bare_scan(sizes, batch, seconds=2.0, seed=0):
    """Return the rows a second of a bare JAX scan with Adam: the limit for our own loop."""
    import jax
    import optax

    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((8192, sizes[0]), "float32"), rng.integers(sizes[-1], size=8192)
    layers = [
        (rng.standard_normal(pair, "float32") / pair[0] ** 0.5, np.zeros(pair[1], "float32"))
        for pair in itertools.pairwise(sizes)
    ]
    optimizer = optax.adam(1e-3)

    def loss(layers, x, labels):
        for weight, bias in layers[:-1]:
            x = jax.nn.relu(x @ weight + bias)
        logits = x @ layers[-1][0] + layers[-1][1]
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    @jax.jit
    def scan(state, X, y, batches):
        def step(state, rows):
            change, moments = optimizer.update(jax.grad(loss)(state[0], X[rows], y[rows]), state[1])
            return (optax.apply_updates(state[0], change), moments), None

        return jax.lax.scan(step, state, batches)[0]

    flops = 6 * batch * sum(a * b for a, b in itertools.pairwise(sizes))
    steps = int(np.clip((2e12 if jax.default_backend() == "gpu" else 3e10) / flops, 8, 2000))
    arguments = jax.device_put((X, y, rng.integers(len(X), size=(steps, batch))))
    state = jax.block_until_ready(scan((layers, optimizer.init(layers)), *arguments))
    rows, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        state = jax.block_until_ready(scan(state, *arguments))
        rows += steps * batch
    return rows / (time.perf_counter() - start)

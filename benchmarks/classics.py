"""The trainer on Ignite's examples and on MNIST, and the command on Fashion-MNIST."""

import json
import subprocess
import sys
import tempfile
from dataclasses import replace

import dask.array as da
import datasets
import numpy as np
import peers
from harness import Table, steady_rate, to_zarr

import daskmlp
from daskmlp import SGD, AdamW, MLPArchitecture, MLPTrainer, Nesterov, RProp


def xor(seeds=20):
    table = Table("XOR with", "Partitions", "Local steps", f"Solved, of {seeds} seeds")
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    network = MLPArchitecture(2).with_layer(10, "relu").with_layer(1, "sigmoid", bias=False)
    smooth = [SGD(0.1), Nesterov(0.1, 0.7)]
    for partitions, local, optimizers in [(1, 50, [*smooth, RProp()]), (4, 5, smooth)]:
        for optimizer in optimizers:
            trainers = (
                MLPTrainer(network, "mse", optimizer, 3000, 4, local, s) for s in range(seeds)
            )
            models = (
                trainer.fit(da.from_array(X, (4 // partitions, 2)), y) for trainer in trainers
            )
            solved = sum(np.array_equal(model.apply(X).ravel() > 0.5, y) for model in models)
            table.row(type(optimizer).__name__, partitions, local, solved)


def mnist(folder):
    table = Table("MNIST with", "Test accuracy")
    data, inputs = datasets.load(folder, "mnist"), MLPArchitecture(784)

    def show(name, trainer, rows=60_000, partitions=1):
        X = da.from_array(data.X[:rows] / np.float32(255), (rows // partitions, 784))
        table.row(
            name, f"{data.quality(trainer.fit(X, data.y[:rows]).apply(data.X_test / 255)):.4f}"
        )

    network = inputs.with_layer(100, "sigmoid").with_layer(10, "sigmoid", bias=False)
    ignites = MLPTrainer(network, "mse", RProp(), 200, 2000, 10, seed=123)
    show("Ignite's case, one partition", ignites)
    show("Ignite's case, 6,000 rows on ten", ignites, 6000, 10)
    adam = MLPTrainer(network, "cross_entropy", AdamW(), 3000, 128, 50, seed=0)
    hidden = {"No hidden layer": inputs, "784-100-10, sigmoid": inputs.with_layer(100, "sigmoid")}
    for name, start in (hidden | {"784-256-10, ReLU": inputs.with_layer(256, "relu")}).items():
        show(name, replace(adam, architecture=start.with_layer(10, "softmax")), partitions=2)


def command(folder):
    table = Table("Fashion-MNIST, 784-256-256-10, batch 200", "Test accuracy", "Thousand rows/s")
    data = datasets.load(folder, "fashion-mnist")
    with tempfile.TemporaryDirectory() as scratch:
        to_zarr(f"{scratch}/train.zarr", data.X, data.y)
        to_zarr(f"{scratch}/test.zarr", data.X_test, data.y_test)

        def run(*arguments):
            return subprocess.check_output(
                [sys.executable, "-m", "daskmlp", *arguments], cwd=scratch
            )

        run(
            "train",
            "train.zarr",
            "--out",
            "model",
            "--workers",
            "2",
            "--batch-size",
            "200",
            "--quiet",
        )
        accuracy = json.loads(run("evaluate", "model", "test.zarr", "--json"))["accuracy"]
        rate = steady_rate(daskmlp.load(f"{scratch}/model").history_, 57_000)  # 3,000 are held out.
    table.row("`daskmlp train --workers 2`", accuracy, f"{rate / 1000:.0f}")
    X, y, X_test = data.for_peers()
    epochs = peers.timed_epochs(
        peers.scikit_learn(peers.with_best_threads(peers.scikit_learn, peers.Problem(X, y)))
    )
    seconds, predict = [next(epochs) for _ in range(12)][-1]
    table.row(
        "scikit-learn",
        f"{data.quality(predict(X_test)):.4f}",
        f"{12 * len(X) / seconds / 1000:.0f}",
    )


if __name__ == "__main__":
    parser = datasets.parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=["xor", "mnist", "command"])
    arguments = parser.parse_args()
    for part in arguments.parts:
        {"xor": lambda folder: xor(), "mnist": mnist, "command": command}[part](arguments.data)

"""Seconds to a given test quality, for us and for each peer."""

import sys
import tempfile
import time
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import peers
from harness import Table, fresh, median_of, to_zarr

GOALS = {"fashion-mnist": 0.89, "mnist": 0.98, "flights": 0.75, "housing": 0.53}
EPOCHS = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64)
TUNED_RATES = (2e-3, 8e-3)
LIMIT_SECONDS = 60


def ours(folder, name, epochs, seed):
    """Time `fit` on raw columns on disk, with statistics and compiling. Imports are not timed."""
    import dask.dataframe as dd

    import daskmlp.training.compiled

    data = datasets.load(folder, name)
    model = (daskmlp.MLPClassifier if data.classify else daskmlp.MLPRegressor)(
        (256, 256), max_epochs=epochs, members=1, random_state=seed
    )
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(data.X, pd.DataFrame):
            data.X.assign(y=data.y).to_parquet(f"{scratch}/data.parquet", index=False)
            table = dd.read_parquet(f"{scratch}/data.parquet")
            X, y = table.drop(columns="y"), table.y
        else:
            X, y = to_zarr(scratch, data.X, data.y)
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
    return seconds, data.quality_of(model)


def _problem(folder, name, peer, seed):
    data = datasets.load(folder, name)
    X, y, X_test = data.for_peers()
    return data, X_test, peers.with_best_threads(peer, peers.Problem(X, y, seed=seed))


def race(folder, name, peer, limit, seed):
    """Return a peer's (seconds, quality) after each epoch, until the goal or the time limit."""
    data, X_test, problem = _problem(folder, name, peers.PEERS[peer], seed)
    curve = []
    for seconds, predict in peers.timed_epochs(peers.PEERS[peer](problem)):
        curve.append((seconds, data.quality(predict(X_test))))
        if data.reaches(curve[-1][1], GOALS[name]) or seconds > limit:
            return curve


def tuned_pytorch(folder, name, runs):
    """Return (seconds, quality) for each epoch count, at the better rate, up to the goal."""
    data, X_test, problem = _problem(folder, name, peers.pytorch, 0)

    def run(epochs, rate, seed):
        problem.seed = seed
        *_, (seconds, predict) = peers.timed_epochs(peers.pytorch(problem, epochs, rate))
        return seconds, data.quality(predict(X_test))

    sign = -1 if data.metric == "rmse" else 1
    rate = max(TUNED_RATES, key=lambda rate: sign * run(3, rate, 0)[1])
    curve = []
    for epochs in EPOCHS:
        curve.append(run(epochs, rate, 0))
        if data.reaches(curve[-1][1], GOALS[name] - sign * 0.002):  # Near enough for more seeds.
            curve[-1] = np.median(
                [curve[-1], *(run(epochs, rate, s) for s in range(1, runs))], axis=0
            )
            if data.reaches(curve[-1][1], GOALS[name]):
                break
    return curve


def measure(folder, name, runs):
    """Return each trainer's seconds to the goal, infinite if stopped short, and its curve."""
    data, goal, curves = datasets.load(folder, name), GOALS[name], {"daskmlp": []}

    def arrival(curve):
        return curve[-1][0] if data.reaches(curve[-1][1], goal) else np.inf

    for epochs in EPOCHS:
        curves["daskmlp"].append(median_of(runs, ours, folder, name, epochs))
        if arrival(curves["daskmlp"]) < np.inf:
            break
    times = {"daskmlp": arrival(curves["daskmlp"])}
    for peer in peers.PEERS:
        # A peer is stopped once it is slower than an earlier one: it cannot be the quickest.
        limit = min([LIMIT_SECONDS, *(times[other] for other in times if other != "daskmlp")])
        found = []
        while len(found) < runs and found.count(np.inf) <= runs // 2:
            curves[peer] = fresh(race, folder, name, peer, limit, len(found))
            found.append(arrival(curves[peer]))
            print(f"{name}, {peer}: {curves[peer][-1]}", file=sys.stderr)
        times[peer] = np.median(found + [np.inf] * (runs - len(found)))
    curves["PyTorch, tuned"] = fresh(tuned_pytorch, folder, name, runs)
    times["PyTorch, tuned"] = arrival(curves["PyTorch, tuned"])
    return times, curves, epochs


def main(arguments):
    import matplotlib.pyplot as plt

    names = [name for name in arguments.sets or GOALS if name in GOALS]
    table = Table("Goal", "daskmlp", *peers.PEERS, "Lead", "PyTorch, tuned", "Lead")
    figure, axes = plt.subplots(
        1, len(names), figsize=(3.6 * len(names), 3.2), squeeze=False, layout="constrained"
    )
    for name, ax in zip(names, axes[0], strict=True):
        times, curves, epochs = measure(arguments.data, name, arguments.runs)
        own, tuned = times["daskmlp"], times["PyTorch, tuned"]
        best = min(LIMIT_SECONDS, *(times[peer] for peer in peers.PEERS))
        cells = [f"{times[p]:.1f} s" if times[p] < np.inf else "slower" for p in peers.PEERS]
        ratios = f"{best / own:.1f}×", f"{tuned:.1f} s", f"{tuned / own:.1f}×"
        table.row(f"{name} {GOALS[name]}", f"{own:.2f} s, {epochs} epochs", *cells, *ratios)
        for trainer, curve in curves.items():
            ax.plot(*np.transpose(curve), marker="o", markersize=3, label=trainer)
        ax.axhline(GOALS[name], color="grey", linestyle=":")
        ax.set(
            title=name,
            xlabel="seconds",
            xscale="log",
            ylabel=datasets.load(arguments.data, name).metric,
        )
    axes[0, 0].legend(fontsize="small")
    Path(arguments.plot).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(arguments.plot, dpi=90)

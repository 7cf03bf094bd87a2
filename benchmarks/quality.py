"""The default recipe's test quality: beside peers, on small sets, with replicas, and sorted."""

import time
import warnings
from dataclasses import replace

import datasets
import numpy as np
import pandas as pd
from harness import Table
from sklearn import datasets as shipped
from sklearn import ensemble, neural_network
from sklearn.exceptions import ConvergenceWarning
from tables import Task

from daskmlp import MLPClassifier, MLPRegressor
from daskmlp.estimators.recipe import SETTINGS, Recipe, Workload

LARGE_TABLES = {"flights_2001": False, "fremtpl2_freq": False, "sleep": True}


def ours(data, seed, **settings):
    start = time.perf_counter()
    model = (MLPClassifier if data.classify else MLPRegressor)(random_state=seed, **settings)
    model.fit(data.X, data.y)
    return data.quality_of(model), time.perf_counter() - start, len(model.history_)


def peer(data, model):
    X, y, X_test = data.for_peers()
    start = time.perf_counter()
    return data.quality_of(model.fit(X, y), X_test), time.perf_counter() - start


def scaled_mlp(data, seed, **settings):
    kind = neural_network.MLPClassifier if data.classify else neural_network.MLPRegressor
    return peer(data, kind(random_state=seed, **settings))


def trees(data, seed):
    kind = (
        ensemble.HistGradientBoostingClassifier
        if data.classify
        else ensemble.HistGradientBoostingRegressor
    )
    return peer(data, kind(random_state=seed))


def cell(results):
    quality, seconds = np.median(results, axis=0)[:2]
    return f"{quality:.4f} in {seconds:.1f} s"


def defaults(arguments):
    table = Table("Set", "daskmlp", "scikit-learn's scaled MLP", "Its boosted trees")
    for name in arguments.sets or datasets.NAMES:
        data, seeds = datasets.load(arguments.data, name), range(arguments.runs)
        cells = [cell([ours(data, seed) for seed in seeds])]
        if not arguments.no_peers:
            cells += [cell([scaled_mlp(data, 0, early_stopping=True)]), cell([trees(data, 0)])]
        table.row(f"{name}, {data.metric}", *cells)


def small_sets(folder):
    """Yield small real sets."""
    for name, loader in [
        ("wine", shipped.load_wine),
        ("breast cancer", shipped.load_breast_cancer),
        ("digits", shipped.load_digits),
    ]:
        yield name, "accuracy", *loader(return_X_y=True, as_frame=True)
    bank = pd.read_csv(folder / "bank-additional.csv", sep=";")
    yield "bank marketing", "auc", bank, (bank.pop("y") == "yes").astype(int)
    wine = pd.read_csv(folder / "winequality-white.csv", sep=";")
    yield "wine quality", "rmse", wine, wine.pop("quality").astype(float)


def small(arguments):
    table = Table("Set", "Rows", "daskmlp", "scikit-learn's scaled MLP")
    for name, metric, X, y in small_sets(arguments.data):
        folds, y, found = np.random.default_rng(0).permutation(len(X)) % 5, y.to_numpy(), []
        for fold in range(5):
            test = folds == fold
            data = datasets.Data(name, metric, X[~test], y[~test], X[test], y[test])
            trainers = [ours] if arguments.no_peers else [ours, scaled_mlp]
            found.append([[fit(data, s)[0] for fit in trainers] for s in range(arguments.runs)])
        table.row(
            f"{name}, {metric}", f"{len(X):,}", *(f"{q:.4f}" for q in np.mean(found, axis=(0, 1)))
        )


def on_a_cluster(data, replicas):
    """Return the settings that the rules choose for one member on a large cluster."""
    kind = MLPClassifier if data.classify else MLPRegressor
    probe = kind(time_limit=0, batch_size=1, local_iterations=1, replicas=1).fit(data.X, data.y)
    rows, network = round(1 / probe.history_[0]["epoch"]), probe.model_
    sizes = (rows, network.weights[0].shape[1], network.parameters.size)
    work = Workload(*sizes, 1000, True, "cpu", probe.recipe_.hidden_layer_sizes, "muon")
    return vars(Recipe.choose(dict.fromkeys(SETTINGS, "auto") | {"replicas": replicas}, work))


def replicas(arguments):
    """Train on threads, but with the settings that the rules choose for a cluster of that size."""
    table = Table("Table", "Replicas", "Batch", "Global iterations", "Loss", "Over one replica's")
    for name, classify in LARGE_TABLES.items():
        task, losses = Task.read(arguments.data / "tables" / f"{name}.parquet", classify), {}
        for count in (1, 8, 32):
            settings, found = on_a_cluster(task, count), []
            for seed in range(arguments.runs):
                model = (MLPClassifier if classify else MLPRegressor)(random_state=seed, **settings)
                found.append(
                    (task.loss(model.fit(task.X, task.y), task.X_test), len(model.history_))
                )
            losses[count], iterations = np.median(found, axis=0)
            ratio = f"{losses[count] / losses[1]:.3f}"
            table.row(
                name, count, settings["batch_size"], int(iterations), f"{losses[count]:.5g}", ratio
            )


def order(arguments):
    table = Table("Set", "Rows", "Quality")
    for name in arguments.sets or ("fashion-mnist", "flights"):
        data = datasets.load(arguments.data, name)
        keys = {"shuffled": np.random.default_rng(0).random(len(data.y)), "by label": data.y}
        if name == "flights":
            keys["by date"] = data.X.month * 31 + data.X.day
        for how, key in keys.items():
            rows = np.argsort(np.asarray(key), kind="stable")
            arranged = replace(data, X=data.X.take(rows, axis=0), y=data.y[rows])
            found = [ours(arranged, seed)[0] for seed in range(arguments.runs)]
            table.row(name, how, f"{np.median(found):.4f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (defaults, small, replicas, order)}
    parser = datasets.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for part in arguments.parts:
        parts[part](arguments)

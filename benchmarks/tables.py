"""Test loss and time on real tables, beside LightGBM, CatBoost and RealMLP.

Every fit runs in a new process and starts from the raw columns. Its time includes preparing and
compiling, and leaves out imports. The peers' results are kept in `--cache`, so a second run
costs only daskmlp's fits.
"""

import argparse
import ast
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import CORES, Table, fresh

SMALL_ROWS, LARGE_ROWS = 25_000, 90_000


@dataclass
class Task:
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    classify: bool

    @classmethod
    def read(cls, path, classify):
        table = pd.read_parquet(path)
        y, test = table.pop("target").to_numpy(), table.pop("test").to_numpy()
        if classify:
            y = np.unique(y, return_inverse=True)[1]
        return cls(table[~test], y[~test], table[test], y[test], classify)

    def loss(self, model, X_test):
        """Return the log loss or the RMSE. A class that training lacked has probability 1e-15."""
        if not self.classify:
            return float(np.sqrt(np.mean((model.predict(X_test) - self.y_test) ** 2)))
        is_true = self.y_test[:, None] == np.asarray(model.classes_)
        right = (model.predict_proba(X_test) * is_true).sum(axis=1)
        return float(-np.log(np.maximum(right, 1e-15)).mean())

    def for_peers(self):
        """Return X and X_test with text as categories, and each date as four numbers."""
        both = pd.concat([self.X, self.X_test], ignore_index=True)
        for name in both.select_dtypes("datetime"):
            date = both[name].dt
            parts = {"day": date.dayofyear, "weekday": date.weekday, "hour": date.hour}
            both = both.assign(**{f"{name}_{part}": value for part, value in parts.items()})
            both[name] = both[name].astype("int64").astype(float)
        for name in both.select_dtypes(exclude=["number", "bool"]):
            both[name] = pd.Categorical(pd.factorize(both[name], use_na_sentinel=False)[0])
        both.columns = [f"c{index}" for index in range(both.shape[1])]
        return both[: len(self.X)], both[len(self.X) :]

    def tenth(self, seed):
        """Return which rows a peer stops early on. Each class keeps a row for training."""
        held_out = np.random.default_rng(seed).random(len(self.y)) < 0.1
        if self.classify:
            held_out[np.unique(self.y, return_index=True)[1]] = False
        return held_out


def daskmlp(task, seed, **settings):
    import jax  # noqa: F401
    import optax  # noqa: F401

    from daskmlp import MLPClassifier, MLPRegressor

    model = (MLPClassifier if task.classify else MLPRegressor)(random_state=seed, **settings)
    return timed(task, model, task.X_test, task.X, task.y)


def lightgbm(task, seed):
    import lightgbm as library

    model = (library.LGBMClassifier if task.classify else library.LGBMRegressor)(
        n_estimators=2000,
        num_leaves=63,
        learning_rate=0.05,
        subsample=0.8,
        subsample_freq=1,
        colsample_bytree=0.8,
        reg_lambda=1,
        n_jobs=CORES,
        random_state=seed,
        verbose=-1,
    )
    (X, X_test), out = task.for_peers(), task.tenth(seed)
    stopping = {
        "eval_set": [(X[out], task.y[out])],
        "callbacks": [library.early_stopping(50, verbose=False)],
    }
    return timed(task, model, X_test, X[~out], task.y[~out], **stopping)


def catboost(task, seed):
    import catboost as library

    (X, X_test), out = task.for_peers(), task.tenth(seed)
    model = (library.CatBoostClassifier if task.classify else library.CatBoostRegressor)(
        cat_features=list(X.select_dtypes("category")),
        thread_count=CORES,
        random_seed=seed,
        verbose=False,
        allow_writing_files=False,
    )
    stopping = {"eval_set": (X[out], task.y[out]), "early_stopping_rounds": 50}
    return timed(task, model, X_test, X[~out], task.y[~out], **stopping)


def realmlp(task, seed):
    import pytabkit as library

    X, X_test = task.for_peers()
    medians = X.median(numeric_only=True)
    settings = {"n_threads": CORES, "device": "cpu", "random_state": seed}
    if task.classify:  # What its authors advise where the log loss counts.
        model = library.RealMLP_TD_Classifier(
            val_metric_name="cross_entropy", use_ls=False, **settings
        )
    else:
        model = library.RealMLP_TD_Regressor(**settings)
    return timed(task, model, X_test.fillna(medians), X.fillna(medians), task.y)


def timed(task, model, X_test, *arguments, **keywords):
    start = time.perf_counter()
    model.fit(*arguments, **keywords)
    seconds = time.perf_counter() - start
    return task.loss(model, X_test), seconds


PEERS = {"LightGBM": lightgbm, "CatBoost": catboost, "RealMLP": realmlp}


def run(trainer, path, classify, seed, settings):
    return trainer(Task.read(path, classify), seed, **settings)


def takes(peer, about):
    """Leave out the fits that would take many minutes."""
    if peer == "CatBoost":
        return not np.isnan(about.catboost)
    return peer == "LightGBM" or about.rows < SMALL_ROWS


def measure(arguments):
    """Yield each table's description, and each trainer's median loss and seconds."""
    index = pd.read_csv(arguments.data / "index.csv", index_col="name")
    cached = json.loads(arguments.cache.read_text()) if arguments.cache.exists() else {}
    for name in arguments.tables or index.index:
        about, results = index.loc[name], {}
        source = (arguments.data / f"{name}.parquet", about.task != "regression")
        for peer in arguments.peers:
            if takes(peer, about):
                if (key := f"{peer} {name}") not in cached:
                    cached[key] = fresh(run, PEERS[peer], *source, 0, {})
                    arguments.cache.write_text(json.dumps(cached, indent=1))
                results[peer] = cached[key]
        fits = [fresh(run, daskmlp, *source, s, dict(arguments.set)) for s in range(arguments.runs)]
        yield about, results | {"daskmlp": np.median(fits or [[np.nan, np.nan]], axis=0)}


def summarise(rows, losses, seconds):
    def geometric_mean(ratios):
        return f"{np.exp(np.log(ratios.dropna()).mean()):.2f}"

    ours, table = losses["daskmlp"], Table("Measure", "Value")
    to_trees = ours / losses[["LightGBM", "CatBoost"]].min(axis=1)
    table.row("Lower loss than LightGBM", f"{(ours < losses['LightGBM']).sum()} of {len(ours)}")
    table.row(
        "Loss over the better tree's: median, worst",
        f"{to_trees.median():.3f}, {to_trees.max():.3f}",
    )
    table.row("Loss over RealMLP's: median", f"{(ours / losses['RealMLP']).median():.3f}")
    times = seconds.rdiv(seconds["daskmlp"], axis=0)
    table.row("Time over CatBoost's", geometric_mean(times["CatBoost"]))
    table.row(
        "Time over LightGBM's, large tables", geometric_mean(times["LightGBM"][rows > LARGE_ROWS])
    )
    table.row("Time over RealMLP's", geometric_mean(times["RealMLP"]))


def setting(text):
    name, value = text.split("=")
    return name, ast.literal_eval(value)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the tables and their index.csv")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--runs", type=int, default=3, help="seeds of daskmlp; the peers get one")
    parser.add_argument("--set", nargs="+", type=setting, default=[], metavar="NAME=VALUE")
    parser.add_argument("--cache", type=Path, default=Path("tables-peers.json"))
    trainers = ["daskmlp", *PEERS]
    table = Table(
        "Table", "Rows", *(f"{name}: loss, s" for name in trainers), "Over the better tree"
    )
    rows, found = [], []
    for about, results in measure(parser.parse_args()):
        rows.append(about.rows)
        found.append([results.get(name, (np.nan, np.nan)) for name in trainers])
        cells = ["" if np.isnan(loss) else f"{loss:.4g}, {time:.1f}" for loss, time in found[-1]]
        ours, *trees, _ = (loss for loss, _ in found[-1])
        table.row(about.name, f"{about.rows:,}", *cells, f"{ours / np.fmin(*trees):.3f}")
    losses, seconds = (pd.DataFrame(part, columns=trainers) for part in np.moveaxis(found, 2, 0))
    summarise(np.array(rows), losses, seconds)

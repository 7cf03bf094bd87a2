"""The five benchmark sets, read from a folder that docs/benchmarks.md describes."""

import argparse
import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

NAMES = ("fashion-mnist", "mnist", "flights", "adult", "housing")


@dataclass
class Data:
    name: str
    metric: str
    X: object
    y: np.ndarray
    X_test: object
    y_test: np.ndarray

    @property
    def classify(self):
        return self.metric != "rmse"

    def quality(self, output):
        """Score probabilities, or a regressor's predictions, on the test rows."""
        from sklearn.metrics import roc_auc_score

        if self.metric == "accuracy":
            return float(np.mean(output.argmax(axis=1) == self.y_test))
        if self.metric == "auc":
            return float(roc_auc_score(self.y_test, output[:, 1]))
        return float(np.sqrt(np.mean((output.ravel() - self.y_test) ** 2)))

    def quality_of(self, model, X=None):
        predict = model.predict_proba if self.classify else model.predict
        return self.quality(np.asarray(predict(self.X_test if X is None else X)))

    def reaches(self, quality, goal):
        return quality <= goal if self.metric == "rmse" else quality >= goal

    def for_peers(self):
        """Return scaled, filled-in, one-hot and shuffled X, y, and X_test scaled alike."""
        if isinstance(self.X, pd.DataFrame):
            both = pd.get_dummies(pd.concat([self.X, self.X_test])).to_numpy(
                "float32", na_value=np.nan
            )
            X, X_test = both[: len(self.X)], both[len(self.X) :]
            mean, deviation = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
        else:  # One deviation for all pixels, or the borders would blow up.
            X, X_test = self.X.astype("float32"), self.X_test.astype("float32")
            mean, deviation = X.mean(axis=0), X.std()
        X, X_test = (
            np.nan_to_num((x - mean) / np.where(deviation > 0, deviation, 1)) for x in (X, X_test)
        )
        order = np.random.default_rng(0).permutation(len(X))
        y = self.y if self.classify else self.y.astype("float32")
        return X[order].astype("float32"), y[order], np.ascontiguousarray(X_test, "float32")


def parser(description):
    found = argparse.ArgumentParser(description=description)
    found.add_argument("data", type=Path, help="the folder that holds the data sets")
    found.add_argument("--runs", type=int, default=3)
    found.add_argument("--sets", nargs="+", choices=NAMES)
    return found


def load(folder, name):
    if name.endswith("mnist"):
        parts = [
            ("train-images-idx3", 16),
            ("train-labels-idx1", 8),
            ("t10k-images-idx3", 16),
            ("t10k-labels-idx1", 8),
        ]
        X, y, X_test, y_test = (
            np.frombuffer(
                gzip.decompress((folder / name / f"{part}-ubyte.gz").read_bytes()),
                "uint8",
                offset=offset,
            )
            for part, offset in parts
        )
        return Data(name, "accuracy", X.reshape(-1, 784), y, X_test.reshape(-1, 784), y_test)
    if name == "adult":
        read = {"header": None, "skipinitialspace": True, "na_values": "?", "comment": "|"}
        train, test = (
            pd.read_csv(folder / f"adult/adult-{part}.csv", **read) for part in ("train", "test")
        )
        y, y_test = (table.pop(14).str.startswith(">").to_numpy(int) for table in (train, test))
        return Data(name, "auc", train.add_prefix("c"), y, test.add_prefix("c"), y_test)
    if name == "flights":
        table = pd.read_csv(folder / "flights.csv.zip").dropna(subset="arr_delay")
        table["weekday"] = pd.to_datetime(table[["year", "month", "day"]]).dt.weekday
        y, metric = (table.arr_delay > 15).to_numpy(int), "auc"
        times = ["month", "day", "weekday", "sched_dep_time", "sched_arr_time"]
        table = table[[*times, "distance", "carrier", "origin"]]
    else:
        table = pd.read_csv(folder / "housing.csv")
        y, metric = table.pop("median_house_value").to_numpy() / 100_000, "rmse"
    test = np.arange(len(table)) % 5 == 0
    return Data(name, metric, table[~test], y[~test], table[test], y[test])

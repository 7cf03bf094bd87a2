"""What a date column does for later rows, and whether rare predictions add up."""

import datasets
import numpy as np
import pandas as pd
from harness import Table
from tables import Task

from daskmlp import MLPClassifier, MLPRegressor


def flights(folder):
    """Train on January to September, and test on October to December."""
    table = pd.read_csv(folder / "flights.csv.zip").dropna(subset="arr_delay")
    X = table[["sched_dep_time", "sched_arr_time", "distance", "carrier", "origin"]]
    X = X.assign(date=pd.to_datetime(table[["year", "month", "day"]]))
    y, later = (table.arr_delay > 15).to_numpy(int), (table.month > 9).to_numpy()
    return Task(X[~later], y[~later], X[later], y[later], classify=True)


def ratings(folder):
    """Train on the first four fifths of the film ratings, and test on the rest."""
    X = pd.read_parquet(folder / "tables/movielens_100k.parquet").drop(columns="test")
    X, y = X.rename(columns={"timestamp": "date"}), X["target"].to_numpy()
    X, later = X.drop(columns="target"), (X["date"] > X["date"].quantile(0.8)).to_numpy()
    return Task(X[~later], y[~later], X[later], y[later], classify=False)


def dates(arguments):
    def loss(task, X, seed):
        model = (MLPClassifier if task.classify else MLPRegressor)(random_state=seed)
        return task.loss(model.fit(X, task.y), task.X_test)

    table = Table("Later rows of", "With the date", "Without", "Ratio")
    for case in (flights, ratings):
        task = case(arguments.data)
        with_date, without = (
            np.median([loss(task, X, seed) for seed in range(arguments.runs)])
            for X in (task.X, task.X.drop(columns="date"))
        )
        table.row(case.__name__, f"{with_date:.4f}", f"{without:.4f}", f"{with_date / without:.3f}")


def totals(arguments):
    rng, table = np.random.default_rng(0), Table("Loss", "Mean prediction over mean target")
    X = rng.normal(size=(50_000, 10))
    y = (rng.random(len(X)) < np.exp(X[:, 0] + X[:, 1] * X[:, 2] / 2 - 5.25)).astype(int)
    for loss in ("log_loss", "squared_error", "poisson"):
        means = [
            MLPClassifier(random_state=seed).fit(X, y).predict_proba(X)[:, 1].mean()
            if loss == "log_loss"
            else MLPRegressor(loss=loss, random_state=seed).fit(X, y).predict(X).mean()
            for seed in range(arguments.runs)
        ]
        table.row(loss, ", ".join(f"{mean / y.mean():.3f}" for mean in means))


if __name__ == "__main__":
    arguments = datasets.parser(__doc__).parse_args()
    dates(arguments)
    totals(arguments)

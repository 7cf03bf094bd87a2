"""Rows stay with their labels, or the fit is refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from daskmlp import MLPClassifier

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"key": rng.permutation(3000), "x": rng.normal(size=3000)})
TABLE["y"] = TABLE.x > 0
STEPS = {
    "merge": lambda frame: frame.merge(dd.from_pandas(TABLE[["key"]], 5), broadcast=False),
    "sort": lambda frame: frame.assign(key=frame.key % 9).sort_values("key"),
    "index": lambda frame: frame.assign(key=frame.key % 9).set_index("key"),
    "group": lambda frame: frame.groupby("key").max(split_out=4),
    "sample": lambda frame: frame.map_partitions(lambda part: part.sample(frac=1)),
}
TAKINGS = {
    "y computed": lambda frame: (frame[["x"]], frame.y.compute()),
    "X persisted": lambda frame: (frame[["x"]].persist(), frame.y),
    "arrays": lambda frame: (frame[["x"]].to_dask_array(True), frame.y.to_dask_array(True)),
}


def accuracy(X, y):
    model = MLPClassifier((8,), random_state=0).fit(X, y)
    return model.score(TABLE[["x"]], TABLE.y)


@pytest.mark.parametrize("taking", TAKINGS)
@pytest.mark.parametrize("step", STEPS)
def test_parts_taken_apart_are_paired_rightly_or_refused(step, taking, anywhere):
    X, y = TAKINGS[taking](STEPS[step](dd.from_pandas(TABLE, 6)))
    try:
        outcome = accuracy(X, y) > 0.98
    except ValueError as error:
        outcome = "one Dask frame" in str(error) or "one frame" in str(error)
    assert outcome


@pytest.mark.parametrize("persist", [False, True])
@pytest.mark.parametrize("step", STEPS)
def test_the_fix_that_the_refusal_names_works(step, persist):
    frame = STEPS[step](dd.from_pandas(TABLE, 6))
    frame = frame.persist() if persist else frame
    assert accuracy(frame[["x"]], frame.y) > 0.98


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (TABLE.set_index("key")[["x"]], TABLE.set_index("key").y.sort_values()),
        (TABLE.sort_values("x")[["x"]], TABLE.y),
        (dd.from_pandas(TABLE.sort_values("x")[["x"]], 3), TABLE.sort_values("x").y),
    ],
)
def test_indexes_that_show_another_order_are_refused(X, y):
    with pytest.raises(ValueError, match="different orders"):
        accuracy(X, y)

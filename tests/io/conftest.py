import re
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from daskmlp.cli.wording import with_flags
from daskmlp.execution import sizes


@pytest.fixture
def small_partitions(monkeypatch):
    monkeypatch.setattr(sizes, "PARTITION_BYTES", 4000)


@pytest.fixture
def table():
    """300 rows with a column of each kind, sorted by label."""
    rows = np.arange(300)
    return pd.DataFrame(
        {
            "id": [f"{row:05d}" for row in rows],
            "amount": np.where(rows % 7 == 3, np.nan, rows * 1.25 - 40),
            "city": pd.Series(["Paris", "New York", "Zürich", None] * 75, dtype="str"),
            "member": pd.array([True, False, None] * 100, "boolean"),
            "day": pd.date_range("2024-01-01", periods=300, unit="us").where(rows != 5),
            "weight": 1 + rows % 4 / 2,
            "label": np.where(rows < 150, "no", "yes"),
        }
    )


@pytest.fixture
def whole():
    """A function that computes all parts of a data set as one plain frame."""

    def compute(data):
        parts = [
            p.compute() for p in (data.ids, data.X, data.sample_weight, data.y) if p is not None
        ]
        frame = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
        # The type of text depends on pandas' version, so it is made as a literal would be.
        texts = [name for name, dtype in frame.dtypes.items() if dtype == "string"]
        return frame.assign(**{n: list(frame[n].to_numpy(object, na_value=None)) for n in texts})

    return compute


@pytest.fixture
def refused():
    """Like `pytest.raises`, for a message as the command words it. The library names no flag."""

    @contextmanager
    def raises(kind, match):
        with pytest.raises(kind) as caught:
            yield
        assert not re.search(r"(?<![\w-])--[a-z]", str(caught.value))
        assert re.search(match, with_flags(str(caught.value))), with_flags(str(caught.value))

    return raises

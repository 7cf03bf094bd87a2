"""Laying the columns of a table out as the arrays of a store."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd
from pandas.api import types

from daskmlp.io import limits
from daskmlp.model.frame_vectors import is_vector_column, vector_length, vector_rows
from daskmlp.model.vectors import BadVectorError

#: The frames of one block of rows, by role: "feature", "target", "weight" and "id".
Frames = Mapping[str, pd.DataFrame]

_LONG_TEXT = 200
# Every partition reads a column's whole list of texts, so one of many is stored as it is.
_MANY_TEXTS = 10_000


class ColumnEncoder:
    """Puts columns of one type side by side in one array, and text as codes into a list."""

    def __init__(self) -> None:
        self.entries: list[dict] = []
        self._categories: dict[str, dict[str, int]] = {}

    def encode(self, frames: Frames) -> dict[str, np.ndarray]:
        """Return the next rows of each array."""
        if not self.entries:
            self._lay_out(frames)
        arrays, vectors = defaultdict(list), {}
        columns = (column for frame in frames.values() for _, column in frame.items())
        for entry, column in zip(self.entries, columns, strict=True):
            if entry["type"] == "vector":
                vectors[entry["array"]] = _vectors(entry, column)
                continue
            arrays[entry["array"]].append(self._values(entry, column))
            if "mask" in entry:
                arrays["mask"].append(column.isna().to_numpy())
        return {name: np.stack(columns).T for name, columns in arrays.items()} | vectors

    def categories(self) -> dict[str, np.ndarray]:
        """Return the texts behind the codes, once all rows are encoded."""
        return {name: np.array(list(codes), object) for name, codes in self._categories.items()}

    def _lay_out(self, first: Frames) -> None:
        widths: Counter[str] = Counter()
        for role, frame in first.items():
            for name, dtype in frame.dtypes.items():
                entry = {"name": str(name), "role": role, **_placed(str(name), frame[name], role)}
                entry["index"] = widths[entry["array"]]
                widths[entry["array"]] += 1
                if entry["array"] == "vectors":
                    entry["array"] += f"-{entry.pop('index')}"
                elif entry["array"] == "codes":
                    entry["categories"] = f"categories-{entry['index']}"
                    self._categories[entry["categories"]] = {}
                elif entry["array"] == "text" or is_masked(dtype):
                    entry["mask"] = widths["mask"]
                    widths["mask"] += 1
                self.entries.append(entry)

    def _values(self, entry: dict, column: pd.Series) -> np.ndarray:
        match entry["array"]:
            case "codes":
                return self._codes(entry, column)
            case "text":
                return column.astype("string").to_numpy(object, na_value="")
            case "dates":
                times = pd.to_datetime(column, utc=True).dt.tz_localize(None)
                return times.to_numpy("datetime64[us]").view(np.int64)
        filler = np.nan if entry["type"].startswith("float") else 0
        return column.to_numpy(entry["type"], na_value=filler)

    def _codes(self, entry: dict, column: pd.Series) -> np.ndarray:
        known = self._categories[entry["categories"]]
        local, texts = pd.factorize(column.astype("string"))
        codes = [known.setdefault(text, len(known)) for text in texts.tolist()]
        if len(known) > limits.MAX_STORED_CATEGORIES:
            raise ValueError(
                f"Column {entry['name']!r} has more than {limits.MAX_STORED_CATEGORIES:,} "
                "different values, the limit for categories. Make it an id, or ignore it."
            )
        return np.array([*codes, -1], np.int32)[local]  # factorize also gives -1 for missing.


def _placed(name: str, column: pd.Series, role: str) -> dict:
    """Return a column's type, and the array that holds it."""
    dtype = column.dtype
    if is_vector_column(column):
        # A column with none is kept as one missing number.
        return {"type": "vector", "array": "vectors", "length": vector_length(column) or 1}
    if types.is_string_dtype(dtype) or isinstance(dtype, pd.CategoricalDtype):
        # Ids and free text hardly repeat, so a list of them would be as long as the data.
        is_long = column.astype("string").str.len().sum() > _LONG_TEXT * len(column)
        is_plain = role == "id" or is_long or column.nunique() > _MANY_TEXTS
        return {"type": "text", "array": "text" if is_plain else "codes"}
    if dtype.kind == "M":
        return {"type": "datetime64[us]", "array": "dates"}
    if dtype.kind not in "biuf":
        raise TypeError(
            f"Column {name!r} holds {dtype}, which is not a number, text, boolean or date. "
            "Convert it or leave it out."
        )
    plain = np.dtype(getattr(dtype, "numpy_dtype", dtype)).name
    return {"type": plain, "array": plain}


def _vectors(entry: dict, column: pd.Series) -> np.ndarray:
    try:
        return vector_rows(column, entry["length"])
    except BadVectorError as error:
        row = column.index[error.row]
        raise ValueError(f"Row {row} of column {entry['name']!r} {error.problem}") from None


def is_masked(dtype: np.dtype) -> bool:
    """Tell whether a type is one of pandas' integers or booleans that can be missing."""
    return dtype.kind in "biu" and not isinstance(dtype, np.dtype)

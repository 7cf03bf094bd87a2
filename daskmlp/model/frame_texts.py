"""Category columns in pandas and Arrow as `Texts`, with no Python value for each cell."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from daskmlp.model.frame_vectors import whole
from daskmlp.model.frames import TEXT, names
from daskmlp.model.texts import Texts

_SPACES = "".join(filter(str.isspace, map(chr, range(128))))


def named(column: pd.Series, missing: Collection[str]) -> tuple[np.ndarray, Texts] | None:
    """Return each row's position among the names of a column of text or integers, and the names.

    Returns None for any other column. The names in `missing` become "".
    """
    try:
        positions, values = column.array.factorize()
        if isinstance(values, pd.Categorical):
            values = values.categories.take(values.codes)
        if types.infer_dtype(values) not in ("string", "integer"):
            return None
        array = whole(values)
    except (TypeError, OverflowError, UnicodeError):
        return None
    texts = pc.ascii_trim(names(array), _SPACES).fill_null("")
    if missing:
        texts = pc.if_else(pc.is_in(texts, pa.array(list(missing), TEXT)), "", texts)
    if (positions < 0).any():
        positions = np.where(positions < 0, len(texts), positions)
        texts = pa.concat_arrays([texts, pa.array([""], TEXT)])
    return positions, to_texts(texts)


def to_texts(values: pa.Array | pd.Index) -> Texts:
    """Return text that has no gaps as `Texts`."""
    _, offsets, data = pa.concat_arrays([whole(values).cast(TEXT)]).buffers()  # Now from 0.
    offsets = np.frombuffer(offsets, np.int64, len(values) + 1)
    return Texts(np.frombuffer(data, np.uint8, offsets[-1]), offsets)


def from_texts(texts: Texts) -> pd.Index:
    """Undo `to_texts`."""
    buffers = map(pa.py_buffer, (texts.offsets, texts.data))
    array = pa.LargeStringArray.from_buffers(len(texts), *buffers)
    return pd.Index(pd.arrays.ArrowStringArray(array))

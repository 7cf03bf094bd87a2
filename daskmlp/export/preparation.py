"""Raw columns to prepared rows, inside an ONNX graph.

`Features.encode` works in place and through pandas, so it cannot be traced. This is its twin,
and the tests hold the two together.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from daskmlp.data.columns import CATEGORY, DATE, NUMBER, Schema
from daskmlp.data.features import Features
from daskmlp.data.scaling import LINEAR_RANGE, MAX_VALUE
from daskmlp.export.tracing import Graph, Tensor

_DAYS_BEFORE_1970 = 719_162  # Since 1 January of the year 1.
_DAYS_IN_YEARS = {400: 146_097, 100: 36_524, 4: 1461, 1: 365}


def input_names(schema: Schema) -> tuple[str, ...]:
    """Name the inputs: one matrix if all columns are numbers, or else each column."""
    return schema.names if set(schema.kinds) - {NUMBER} else ("X",)


def prepared_rows(graph: Graph, features: Features, given: np.dtype, dtype: np.dtype) -> Any:
    """Declare inputs whose numbers are of type `given`, and return rows of type `dtype`."""
    schema = features.schema
    if set(schema.kinds) <= {NUMBER}:
        return _joined(_scaled(graph.input("X", given, schema.width), features), dtype)
    types = {NUMBER: given, DATE: np.float64, CATEGORY: object}
    pairs = zip(schema.names, schema.kinds, strict=True)
    inputs = {name: graph.input(name, types[kind]) for name, kind in pairs}
    numbers = [inputs[name] for name in schema.named(NUMBER)]
    numbers += [part for name in schema.named(DATE) for part in _date_parts(inputs[name])]
    parts = _scaled(_joined([n[:, None] for n in numbers], np.float64), features) if numbers else []
    for name, vocabulary in zip(schema.named(CATEGORY), features.vocabularies, strict=True):
        parts.append(_codes(inputs[name], vocabulary)[:, None])
    return _joined(parts, dtype)


def _scaled(numbers: Any, features: Features) -> list[Any]:
    """Return the scaled numbers, then any flags for missing ones."""
    if not features.enabled:
        return [numbers]
    missing = np.isnan(numbers)
    centre, factor = (array.astype(numbers.dtype) for array in (features.centre, features.factor))
    scaled = np.where(missing, 0, numbers - centre) * factor
    size = abs(scaled)
    far = np.minimum(LINEAR_RANGE + np.log(1 + np.maximum(size - LINEAR_RANGE, 0)), MAX_VALUE)
    scaled = np.where(size > LINEAR_RANGE, np.sign(scaled) * far, scaled)
    return [scaled, missing[:, features.flagged]] if len(features.flagged) else [scaled]


def _codes(column: Tensor, vocabulary: Sequence[str]) -> Tensor:
    return column.graph.node(
        "LabelEncoder",
        [column],
        np.empty(0, np.int64),
        domain="ai.onnx.ml",
        keys_strings=list(vocabulary),
        values_int64s=list(range(1, len(vocabulary) + 1)),
        default_int64=0,
    )


def _date_parts(seconds: Any) -> list[Any]:
    """Turn seconds since 1970 into the time, day of year, weekday and hour. NaN stays NaN."""
    days = np.floor(seconds) / 86_400
    whole = np.floor(days)
    day = whole + _DAYS_BEFORE_1970
    # Of four centuries, or four years, only the last is a day longer; hence at most three.
    for cycle, part in ((400, 100), (4, 1)):
        day, length = _remainder(day, _DAYS_IN_YEARS[cycle]), _DAYS_IN_YEARS[part]
        day = day - length * np.minimum(np.floor(day / length), 3)
    return [days, day, _remainder(whole + 3, 7), (days - whole) * 24]


def _remainder(x: Any, divisor: int) -> Any:
    return x - divisor * np.floor(x / divisor)


def _joined(parts: Sequence[Any], dtype: Any) -> Any:
    parts = [part.astype(dtype) for part in parts]
    return np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]

"""Raw columns to encoded rows, inside an ONNX graph.

`Encoding.encode` works in place and only on the values that need it, so it cannot be traced. This
is its twin, and the tests hold the two together.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from daskmlp.export.tracing import Graph, Tensor
from daskmlp.model.activations import Array
from daskmlp.model.calendar import date_parts
from daskmlp.model.cells import MISSING
from daskmlp.model.encoding import Encoding
from daskmlp.model.ranks import Ranks
from daskmlp.model.scaling import LINEAR_RANGE, MAX_VALUE
from daskmlp.model.schema import CATEGORY, DATE, EMPTY, NUMBER, VECTOR, Schema
from daskmlp.model.texts import Texts
from daskmlp.model.vocabulary import Vocabulary

# Other spellings make a vocabulary several times as large, so only the most frequent get them.
RESPELLED = 10_000


def input_names(schema: Schema) -> tuple[str, ...]:
    """Name the inputs: one matrix if all columns are numbers, or else each column."""
    return ("X",) if schema.is_numeric else schema.names


def encoded_rows(graph: Graph, encoding: Encoding, given: np.dtype, dtype: np.dtype) -> Array:
    """Declare inputs whose numbers are of type `given`, and return rows of type `dtype`."""
    schema = encoding.schema
    if schema.is_numeric:
        matrix = _unmarked(graph.input("X", given, schema.width), schema)
        scaled = _scaled(matrix, encoding)
        return _joined(scaled + _ranks(scaled[0], encoding.ranks), dtype)
    types = {NUMBER: given, EMPTY: given, VECTOR: given, DATE: np.float64, CATEGORY: object}
    inputs = {
        c.name: graph.input(c.name, types[c.kind], *[c.length] * (c.kind == VECTOR))
        for c in schema.features
    }
    numbers = [_unmarked(inputs[name], schema)[:, None] for name in schema.named(NUMBER, EMPTY)]
    numbers += [inputs[name] for name in schema.vectors]
    numbers += [part[:, None] for name in schema.named(DATE) for part in date_parts(inputs[name])]
    parts = []
    if numbers:
        matrix = _joined(numbers, np.float64)
        parts = _scaled(matrix, encoding) + encoding.period_features(matrix)
        parts += _ranks(parts[0], encoding.ranks)
    for name, vocabulary in zip(schema.named(CATEGORY), encoding.vocabularies, strict=True):
        parts.append(_codes(inputs[name], vocabulary, schema)[:, None])
    return _joined(parts, dtype)


def _unmarked(numbers: Array, schema: Schema) -> Array:
    """Make NaN of the numbers that stand for a missing value."""
    for mark in schema.missing_numbers:
        numbers = np.where(numbers == mark, np.nan, numbers)
    return numbers


def _scaled(numbers: Array, encoding: Encoding) -> list[Array]:
    """Return the scaled numbers, then any flags for missing ones."""
    if not encoding.enabled:
        return [numbers]
    missing = np.isnan(numbers)
    centre, factor = (array.astype(numbers.dtype) for array in (encoding.centre, encoding.factor))
    scaled = np.where(missing, 0, numbers - centre) * factor
    size = abs(scaled)
    far = np.minimum(LINEAR_RANGE + np.log(1 + np.maximum(size - LINEAR_RANGE, 0)), MAX_VALUE)
    scaled = np.where(size > LINEAR_RANGE, np.sign(scaled) * far, scaled)
    return [scaled, missing[:, encoding.flagged]] if len(encoding.flagged) else [scaled]


def _ranks(scaled: Array, ranks: Ranks) -> list[Array]:
    """Do what ``np.interp`` does for each ranked column, by a binary search in them all at once."""
    if not len(ranks):
        return []
    knots, places = (scaled.graph.constant(part) for part in (ranks.knots, ranks.places))
    first, last = np.r_[0, ranks.stops[:-1]], ranks.stops - 1
    values = np.maximum(scaled[:, ranks.columns].astype(np.float64), ranks.knots[first])
    values = np.minimum(values, ranks.knots[last])
    below: Array = first
    for power in reversed(range(int((last - first).max()).bit_length())):
        further = np.minimum(below + 2**power, last - 1)
        below = np.where(values >= knots[further], further, below)
    share = (values - knots[below]) / (knots[below + 1] - knots[below])
    return [places[below] + share * (places[below + 1] - places[below])]


def _codes(column: Tensor, vocabulary: Vocabulary, schema: Schema) -> Tensor:
    # ONNX matches exactly, so it is given the usual other spellings too.
    known = [*vocabulary.first(RESPELLED), *MISSING, *schema.missing]
    spellings = (spelling for name in known for spelling in _spellings(name))
    names = list(dict.fromkeys([*spellings, *vocabulary.names]))
    codes = vocabulary.codes(Texts.of(map(schema.category_name, names))).tolist()
    return column.graph.node(
        "LabelEncoder",
        [column],
        np.empty(0, np.int64),
        domain="ai.onnx.ml",
        keys_strings=names,
        values_int64s=codes,
        default_int64=0,
    )


def _spellings(name: str) -> list[str]:
    cases = (name.lower(), name.upper(), name.title(), name.capitalize())
    spaces = (f" {name}", f"{name} ", f" {name} ", name.replace(" ", "\N{NO-BREAK SPACE}"))
    as_float = [f"{name}.0"] if name.lstrip("-").isdecimal() else []
    return [name, unicodedata.normalize("NFD", name), *cases, *spaces, *as_float]


def _joined(parts: Sequence[Array], dtype: DTypeLike) -> Array:
    parts = [part.astype(dtype) for part in parts]
    return np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]

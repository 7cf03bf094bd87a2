"""Generated clicks, whose true probabilities are known."""

import numpy as np
import pandas as pd

# The share of all values that each of the 20 columns has, and the spread of its effects.
SHARES = np.geomspace(1, 2e-5, 20) / np.geomspace(1, 2e-5, 20).sum()
SPREADS = [0.5, 0.0, 0.4, 0.2, 0.3] * 4
PAIRS, RANK, PAIR_SPREAD = [(0, 18), (4, 16), (8, 12), (9, 14), (13, 17)], 2, 0.4


def clicks(rows, values, seed):
    """Return codes of shape (rows, 20), the clicks, and their true probabilities.

    Codes follow Zipf's law. Each value has an effect, and five pairs of columns interact.
    """
    world, rng = np.random.default_rng(0), np.random.default_rng([seed, 1])
    sizes = np.maximum(3, (SHARES * values).astype(int))
    codes = np.empty((rows, len(sizes)), np.int32)
    logits = np.full(rows, -2.0)
    for column, size in enumerate(sizes):
        shares = np.cumsum(1 / np.arange(10, size + 10))
        codes[:, column] = np.searchsorted(shares, rng.random(rows) * shares[-1])
        logits += world.normal(0, SPREADS[column], size)[codes[:, column]]
    for pair in PAIRS:
        left, right = (world.normal(size=(sizes[c], RANK))[codes[:, c]] for c in pair)
        logits += PAIR_SPREAD * (left * right).sum(axis=1) / RANK**0.5
    return codes, *_drawn(logits, rng)


def users(rows, values, seed):
    """Return the same for one column of equally frequent ids, which carry all of the signal."""
    rng = np.random.default_rng([seed, 1])
    codes = rng.integers(values, size=(rows, 1))
    return codes, *_drawn(np.random.default_rng(0).normal(0, 1.5, values)[codes[:, 0]], rng)


def as_text(codes):
    """Return codes as a frame of text that does not tell how frequent a value is."""
    scrambled = codes.astype(np.uint32) * np.uint32(2654435761)
    return "id" + pd.DataFrame(scrambled).add_prefix("c").astype("string[pyarrow]")


def _drawn(logits, rng):
    probabilities = 1 / (1 + np.exp(-logits))
    return (rng.random(len(logits)) < probabilities).astype(np.int8), probabilities

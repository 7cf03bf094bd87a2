"""Ranks, and the curves that are learned on them."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from daskmlp.model.blocks import Curves, weigh
from daskmlp.model.ranks import Ranks


def places(ranks, values):
    out = np.empty((len(values), len(ranks)))
    ranks.write(values, out)
    return out


def test_ranks_follow_the_distribution_and_skip_columns_of_two_values():
    sample = np.random.default_rng(0).normal(size=(20_000, 3))
    sample[:, 0], sample[:, 1] = sample[:, 0] > 0, 7
    ranks, values = Ranks.learn(sample), np.linspace(-6, 6, 99)
    assert ranks.columns.tolist() == [2]
    assert_allclose(places(ranks, np.tile(values, (3, 1)).T)[:, 0], norm.cdf(values), atol=0.01)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.integers(-2000, 2000), min_size=3, unique=True), st.integers(0, 900))
def test_every_value_has_a_place_of_its_own_however_frequent_one_is(values, repeats):
    values = np.sort(values) / 100
    found = places(Ranks.learn(np.r_[values, [values[0]] * repeats][:, None]), values[:, None])
    assert (found[0, 0], found[-1, 0]) == (0, 1)
    assert np.diff(found[:, 0]).min() >= 0.5 / len(values)


def test_a_curve_is_the_sum_of_its_broken_lines():
    rng, block = np.random.default_rng(0), Curves(2, 8, 3, codes=1, ramps=2, coarser=(4,))
    weights = {name: rng.normal(size=shape) for name, (shape, _) in block.parameters(4).items()}
    x = np.r_[rng.random((20, 4)), np.zeros((1, 4)), np.ones((1, 4))]
    found = block.apply(weights, x, weigh)
    assert_allclose(found[:, [0, -1]], x[:, [0, -1]])
    for column, unit in np.ndindex(2, 3):
        climb = np.r_[0, weights["slopes"][column, :, unit].cumsum()]
        climb -= np.interp(np.linspace(0, 1, 9), [0, 0.5, 1], climb).mean()
        lines = (
            weights["table"].reshape(2, 9, 3)[column, :, unit],
            weights["line4"][column, :, unit],
            climb,
        )
        expected = sum(np.interp(x[:, 1 + column], np.linspace(0, 1, len(v)), v) for v in lines)
        assert_allclose(found[:, 1 + 3 * column + unit], expected)

from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from daskmlp.training.plan import Plan, Schedule

sizes = st.lists(st.integers(1, 200), min_size=1, max_size=12)
replicas = st.one_of(st.just("all"), st.integers(1, 9))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(sizes, replicas, st.integers(1, 40), st.integers(1, 17), st.integers(0, 5))
def test_each_epoch_visits_every_row_once(rows, replicas, batch_size, stride, seed):
    plan = Plan.over(rows, replicas, batch_size, stride, seed)
    seen = Counter()
    for lane in plan.lanes:
        stop = 2 * lane.steps_per_epoch
        for first in range(0, stop, stride):
            for visit in lane.visits(first, min(stop, first + stride)):
                count = rows[visit.piece.partition]
                positions = np.arange(count)[visit.piece.select(count, seed)]
                batches = visit.batches(plan.batch_size, seed)
                seen.update(
                    (visit.piece.partition, row) for row in positions[batches[batches >= 0]]
                )
    assert seen == {(index, row): 2 for index, count in enumerate(rows) for row in range(count)}


@settings(max_examples=50, deadline=None, derandomize=True)
@given(sizes, st.integers(1, 9))
def test_a_number_of_replicas_shares_the_rows_evenly(rows, replicas):
    shares = [lane.rows for lane in Plan.over(rows, replicas, 8, 1, 0).lanes]
    assert len(shares) == min(replicas, sum(rows))
    assert max(shares) - min(shares) <= 1


def test_one_giant_partition_does_not_pad_the_small_ones():
    plan = Plan.over([10**6] + [1] * 999, "all", 32, 1, 0)
    pieces = [piece for lane in plan.lanes for piece in lane.pieces]
    assert len(pieces) * max(piece.rows for piece in pieces) < 6 * 10**6


def test_the_schedule_rises_then_falls_to_nothing():
    factors = Schedule(0.1, decay=True).factors(range(1000), range(1000))
    assert factors.argmax() in (99, 100)
    assert max(factors[0], factors[-1]) < 0.01 < 0.97 < factors.max()

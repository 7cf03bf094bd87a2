"""A table's update against one worked in NumPy, and how replicas' updates combine."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from daskmlp import SGD, MLPArchitecture
from daskmlp.data.rows import Rows
from daskmlp.model.blocks import Bag, Ids, Layer, OneHot
from daskmlp.training import tasks
from daskmlp.training.plan import Piece, Plan, Visit
from daskmlp.training.program import Program, Rates
from daskmlp.training.segments import Segments
from daskmlp.training.tables import TableState
from daskmlp.training.updates import State, average, global_update, touched

RNG = np.random.default_rng(0)


def trained(length, outputs=1):
    shapes = ((length, 8), (length,), (2, outputs))
    return TableState(*(RNG.random(shape, np.float32) for shape in shapes), np.ones((), np.float32))


def one_step(architecture, state, x, y):
    piece, program = Piece(0, 0, len(y)), Program(architecture, "mse", SGD)
    rates = Rates.of(SGD(0.1), "float32", table_rate=0.5)
    ones, size = np.ones(1), len(y) + 3  # Three rows of the batch are padding.
    work = tasks.Assignment((Visit(piece, 0, 1),), ones, ones, rates, size, 1, 0, len(y), 1, False)
    loaded = tasks.load(Rows(x, y), piece, 64, 0, "float32", "cpu", architecture.bag)
    return tasks.local_steps(program, state, loaded, work=work)


def by_hand(table, reads, slopes, rate):
    """`reads` is (n_rows, outputs, length): how much of each table row is in each output."""
    squares = (slopes**2).sum(axis=2)
    now = np.array([squares.sum(axis=0), (squares**2).sum(axis=0)]) / (len(slopes) + 3)
    moments = 0.9 * table.moments + 0.1 * now
    usual = moments[1] / moments[0]
    slopes = slopes / (usual * usual.mean())[:, None] ** 0.25
    evidence = table.evidence + np.einsum("nol,nou->l", reads**2, slopes**2)
    steps = rate * np.einsum("nol,nou->lu", reads, slopes) / np.sqrt(1 + evidence)[:, None]
    return TableState(table.vectors - steps, evidence, moments, table.noise)


def test_a_step_on_ids_and_sparse_columns_as_worked_in_numpy():
    n = 40
    ids, bag = Ids(8, (1, 2, 1), (5, 90, 5), depth=2), Bag(8, 300, 15.0, common=0)
    architecture = MLPArchitecture(303, (Layer(1, "linear"),), (OneHot((0, 0)), ids, bag))
    codes = RNG.integers([6, 91], size=(n, 2))
    dense, y = np.c_[RNG.normal(size=n), codes], RNG.normal(size=(n, 1))
    sparse = RNG.normal(size=(n, 300)) * (RNG.random((n, 300)) < 0.05)
    sparse[3] = 0
    tables = {"ids.table": trained(ids.length, 2), "bag.table": trained(300)}
    weight, bias = RNG.normal(size=25).astype("float32"), np.float32(0.3)
    before = State(np.r_[weight, bias], tables=tables)
    after = one_step(architecture, before, scipy.sparse.csr_array(np.c_[dense, sparse]), y)

    reads = {"ids.table": np.zeros((n, 2, ids.length)), "bag.table": sparse[:, None]}
    # The first output adds the first and third look-ups, the second has the spare row beside it.
    for output, rows in [(0, codes[:, 0]), (1, 6 + codes[:, 1]), (0, 97 + codes[:, 0]), (1, 103)]:
        reads["ids.table"][np.arange(n), output, rows] = 1
    inputs = np.hstack(
        [dense[:, :1], *((reads[k] @ tables[k].vectors).reshape(n, -1) for k in reads)]
    )
    errors = 2 * (inputs @ weight + bias - y[:, 0])
    assert_allclose(after.parameters[:-1], weight - 0.1 * errors @ inputs / n, 1e-4, 1e-4)
    slopes = np.outer(errors, weight[1:]).reshape(n, 3, 8)
    for name, own, rate in [
        ("ids.table", slopes[:, :2], 0.5),
        ("bag.table", slopes[:, 2:], 0.5 / 15),
    ]:
        expected = by_hand(tables[name], reads[name], own, rate)
        for found, right in zip(after.tables[name], expected, strict=True):
            assert_allclose(found, right, 1e-4, 1e-5)
        patch = touched(before, after).patches[name]
        assert_array_equal(patch.rows, np.flatnonzero(reads[name].any(axis=(0, 1))))


def test_every_value_of_rows_far_longer_than_usual_is_trained_on():
    bag = Bag(8, 5000, 3.0, common=0)
    architecture = MLPArchitecture(5000, (Layer(1, "linear"),), (bag,))
    x = scipy.sparse.csr_array(np.eye(5, 5000) + (np.arange(5) == 2)[:, None])
    assert (Segments.of(x, bag, 64).matrix(bag, 5) != x).nnz == 0
    before = State(np.ones(9, "float32"), tables={"bag.table": trained(5000)})
    after = one_step(architecture, before, x, np.zeros((5, 1)))
    assert len(touched(before, after).patches["bag.table"].rows) == 5000


@pytest.fixture
def before():
    return State(np.zeros(1), np.zeros(1), tables={"t": trained(100_000)})


def update(before, rows, change, evidence):
    vectors, counts, *rest = (part.copy() for part in before.tables["t"])
    vectors[rows] += change
    counts[rows] += evidence
    return touched(before, replace(before, tables={"t": TableState(vectors, counts, *rest)}))


def moved(before, *updates):
    after = global_update(before, *updates, gain=1, momentum=0.5)
    return (after.tables["t"].vectors - before.tables["t"].vectors)[:, 0]


def test_a_row_that_one_replica_saw_is_not_diluted_and_only_such_rows_travel(before):
    updates = [update(before, [replica], 1 + replica, 10.0**replica) for replica in range(4)]
    assert max(map(sys.getsizeof, [*updates, average(*updates)])) < 1000
    assert_allclose(moved(before, *updates), np.r_[1, 2, 3, 4, np.zeros(99_996)], 1e-5)


def test_changes_to_a_rare_row_add_up_and_those_to_a_frequent_one_average(before):
    updates = [update(before, [0, 1], change, [0.01, 50_000]) for change in (1, 2, 6)]
    assert_allclose(moved(before, *updates)[:2], [9, 3], 0.01)


def test_the_shape_of_the_tree_does_not_matter(before):
    rows = (RNG.choice(50, 20, replace=False) for _ in range(5))
    a, b, *others = (update(before, some, RNG.normal(), 20 * RNG.random(20)) for some in rows)
    flat = moved(before, a, b, *others)
    assert_allclose(moved(before, average(a, b), average(*others)), flat, atol=1e-5)


def test_rare_rows_fade_to_the_start_of_the_fit_and_frequent_ones_stay():
    start = trained(3)
    later = TableState(start.vectors + 1, start.evidence + np.float32([0, 2, 1e5]), *start[2:])
    noisy, clean = (later.faded(noise, start).vectors - start.vectors for noise in (0.8, 0.001))
    assert_allclose(noisy[:, 0], [0, 0.01, 1], atol=0.003)
    assert_allclose(clean[1:], 1, atol=0.003)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(1, 300), st.integers(1, 50), st.integers(1, 4), st.integers(0, 3))
def test_aligned_iterations_take_each_step_once_and_end_with_each_epoch(rows, local, epochs, extra):
    plan = Plan.over([rows], 1, 4, local, 0).for_epochs(epochs, extra, aligned=True)
    steps, epoch = [plan.steps_of(i) for i in range(plan.iterations)], -(-rows // 4)
    assert [step for some in steps for step in some] == list(range(epoch * (epochs + extra)))
    assert all(0 < len(some) <= local for some in steps)
    assert steps[plan.first_round[-1]].stop == epoch * epochs
    starts = [some.start for i, some in enumerate(steps) if plan.starts_later_epoch(i)]
    assert starts == list(range(epoch, plan.steps, epoch))


def test_a_task_leaves_its_input_alone_even_if_that_lies_in_the_devices_memory():
    architecture = MLPArchitecture(50, (Layer(1, "linear"),), (Bag(8, 50, 1.0, common=0),))
    x, y = scipy.sparse.eye_array(50, format="csr"), np.zeros((50, 1))
    first = State(np.ones(9, "float32"), tables={"bag.table": trained(50)})
    second = one_step(architecture, first, x, y)
    vectors = second.tables["bag.table"].vectors.copy()
    assert not np.allclose(one_step(architecture, second, x, y).tables["bag.table"][0], vectors)
    assert_array_equal(second.tables["bag.table"].vectors, vectors)

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from daskmlp import MLPArchitecture, MLPClassifier, MultilayerPerceptron
from daskmlp.display import permutation_importance

WEIGHTS = np.array([2.0, 1.0, 0.0])
LINEAR = MultilayerPerceptron(MLPArchitecture(3).with_layer(1, "linear", bias=False), WEIGHTS)
# Shuffling a standard normal column of weight w adds 2 w² to the squared error.
FALL_IN_R2 = 2 * WEIGHTS**2 / (WEIGHTS**2).sum()


def rows(count):
    return np.random.default_rng(0).normal(size=(count, 3))


@pytest.mark.parametrize("max_rows", [None, 200_000, 20_000])
def test_the_column_that_rows_are_sorted_by_is_not_hidden(anywhere, max_rows):
    X = rows(400_000)
    X = da.from_array(X[X[:, 0].argsort()], chunks=(50_000, 3))
    found = permutation_importance(LINEAR, X, X @ WEIGHTS, max_rows=max_rows, n_repeats=2)
    assert (found.names, found.metric) == (("x0", "x1", "x2"), "r2")
    assert found.importances.shape == (3, 2)
    assert found.baseline == pytest.approx(1)
    assert_allclose(found.importances_mean, FALL_IN_R2, atol=0.03)


def test_every_form_of_the_same_rows_gives_the_same_figures():
    X = rows(5000)
    given = X.copy()
    expected = permutation_importance(LINEAR, given, X @ WEIGHTS, metric="rmse")
    assert_array_equal(given, X)
    assert_allclose(expected.importances_mean, np.sqrt(2) * WEIGHTS, atol=0.06)
    assert expected.importances_std[0] > 0
    for form in (scipy.sparse.csr_array(X), pd.DataFrame(X), da.from_array(X, chunks=700)):
        found = permutation_importance(LINEAR, form, X @ WEIGHTS, metric="rmse")
        assert_allclose(found.importances, expected.importances, atol=1e-5)


def test_weights_count():
    X = rows(10_000)
    y = np.r_[X[:5000] @ WEIGHTS, np.full(5000, 100.0)]
    found = permutation_importance(LINEAR, X, y, np.repeat([1.0, 0.0], 5000))
    assert_allclose(found.importances_mean, FALL_IN_R2, atol=0.08)


def test_columns_of_a_table_are_matched_by_name():
    frame = pd.DataFrame({"noise": rows(2000)[:, 0], "kind": np.repeat(["a", "b"], 1000)})
    frame["y"] = frame["kind"].str.upper()
    model = MLPClassifier((8,), random_state=0).fit(frame[["noise", "kind"]], frame["y"])
    lazy = dd.from_pandas(frame[["y", "kind", "noise"]], npartitions=4)
    found = permutation_importance(model, lazy, lazy["y"])
    assert (found.names, found.metric) == (("noise", "kind"), "accuracy")
    assert_allclose(found.importances_mean, [0, 0.5], atol=0.03)
    with pytest.raises(ValueError, match="does not know"):
        permutation_importance(model, frame, frame["kind"])


def test_bad_input_is_named():
    X = rows(100)
    y = X @ WEIGHTS
    with pytest.raises(ValueError, match="metric"):
        permutation_importance(LINEAR, X, y, metric="accuracy")
    with pytest.raises(ValueError, match="expecting 3 features"):
        permutation_importance(LINEAR, X[:, :2], y)
    y[42] = np.nan
    with pytest.raises(ValueError, match="row 42"):
        permutation_importance(LINEAR, X, y, max_rows=10)

"""Sparse rows that would never fit if they were made dense."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from daskmlp import MLPClassifier, MLPRegressor, load
from daskmlp.cli.reports import describe
from daskmlp.display import permutation_importance
from daskmlp.export import to_onnx
from daskmlp.inference.placement import compiled_forward

SMALL = {"hidden_layer_sizes": (16,), "random_state": 0, "replicas": 1}


def documents(rows, width, seed, words=2000):
    """Return 12 words a row, spread over the width, and labels that add up their leanings."""
    rng, world = np.random.default_rng(seed), np.random.default_rng(0)
    used = (words ** rng.random((rows, 12))).astype(int)
    columns = np.linspace(0, width - 1, words).astype(int)[used]
    parts = (np.ones(used.size), columns.ravel(), 12 * np.arange(rows + 1))
    return scipy.sparse.csr_array(parts, (rows, width)), world.normal(size=words)[used].sum(1) > 0


X, y = documents(6000, 2**24, 1)
X_test, y_test = documents(3000, 2**24, 2)


@pytest.fixture(scope="module")
def model():
    with dask.config.set({"daskmlp.memory-limit": "1GB"}):
        return MLPClassifier(**SMALL).fit(X, y)


def test_the_widest_rows_train_about_as_well_as_a_logistic_regression(model):
    used = np.unique(X.indices)
    peer = LogisticRegression(max_iter=1000).fit(X[:, used], y).score(X_test[:, used], y_test)
    assert model.score(X_test, y_test) > peer - 0.03
    assert model.model_.architecture.n_parameters < 100_000
    assert "of 16,777,216 kept" in describe(model.to_model())["columns"]["(sparse columns)"]
    with pytest.raises(ValueError, match="up to 16,777,216 sparse"):
        MLPClassifier().fit(scipy.sparse.csr_array((9, 2**24 + 1)), np.arange(9))


def test_dask_blocks_give_the_same_model_even_if_dask_was_not_told_of_them(model):
    blocks = [dask.delayed(scipy.sparse.coo_matrix)(X[i : i + 1500]) for i in range(0, 6000, 1500)]
    lazy = da.concatenate([da.from_delayed(block, (1500, 2**24), float) for block in blocks])
    other = MLPClassifier(**SMALL).fit(lazy, y)
    assert_array_equal(other.model_.parameters, model.model_.parameters)
    assert_allclose(other.predict_proba(lazy).compute(), model.predict_proba(X))
    assert other.score(lazy, y) == model.score(X, y)


def test_it_saves_and_compiles_but_is_refused_by_onnx(model, tmp_path):
    model.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 1e6
    loaded, expected = load(tmp_path / "m").to_model(), model.predict_proba(X_test[:50])
    assert_array_equal(loaded.predict_proba(X_test[:50]), expected)
    rows = loaded.encoding.encode(X_test[:50])
    assert_allclose(compiled_forward(loaded.network, 64, "cpu")(rows), expected, atol=1e-5)
    with pytest.raises(ValueError, match="Cannot export a model of sparse columns"):
        to_onnx(model, tmp_path / "m.onnx")
    with pytest.raises(ValueError, match="at most 20,000 sparse"):
        permutation_importance(model, X_test, y_test)


def test_a_missing_value_is_zero_and_infinity_is_named(model):
    rows, zeroed = X_test[:9].copy(), X_test[:9].copy()
    rows.data[rows.indptr[4]], zeroed.data[rows.indptr[4]] = np.nan, 0
    assert_allclose(model.predict_proba(rows), model.predict_proba(zeroed), 1e-6)
    rows.data[rows.indptr[4]] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        model.predict(rows)
    with pytest.raises(ValueError, match="infinity in row 4"):
        MLPClassifier().fit(rows, y[:9])


def test_sparse_columns_of_pandas_train_beside_others_and_are_matched_by_name():
    words, leaning = documents(3000, 1100, 3, words=200)
    words.sum_duplicates()
    frame = pd.DataFrame.sparse.from_spmatrix(words).add_prefix("w")
    frame["size"], frame["kind"] = np.arange(3000) % 7, np.resize(["a", "b"], 3000)
    target = leaning + frame["size"] / 3 + (frame["kind"] == "a")
    model = MLPRegressor(**SMALL).fit(frame[:2500], target[:2500])
    assert model.feature_kinds_["w0"] == "sparse"
    assert model.score(frame[2500:], target[2500:]) > 0.9
    expected = model.predict(frame[:4])
    assert_allclose(model.predict(frame.iloc[:4, ::-1]), expected, 1e-5)
    assert_allclose(model.predict(frame[:4].to_dict("records")), expected, 1e-5)
    assert_allclose(model.predict(dd.from_pandas(frame[:4], 1)).compute(), expected, 1e-5)


def test_partial_fit_learns_columns_that_its_first_rows_lacked():
    model, labels = MLPClassifier(**SMALL, batch_size=16), np.arange(2000) % 2
    for first in (0, 4000):
        rows = scipy.sparse.csr_array(
            (np.ones(2000), first + labels, np.arange(2001)), (2000, 5000)
        )
        assert model.partial_fit(rows, labels).score(rows, labels) == 1


def test_a_few_sparse_columns_of_pandas_are_ordinary_numbers():
    frame = pd.DataFrame({"a": np.arange(100) % 3 / 2})
    sparse = frame.astype(pd.SparseDtype(float, 0))
    model = MLPRegressor(**SMALL).fit(sparse, frame["a"])
    assert_array_equal(model.predict(sparse), model.predict(frame))

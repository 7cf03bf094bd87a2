"""Numbers that are very large, or that must not count."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from daskmlp import MLPClassifier, MLPRegressor, load

QUICK = {"hidden_layer_sizes": (16,), "random_state": 0}
x = np.random.default_rng(0).normal(size=2000)


def test_large_targets_keep_their_digits_beside_integer_features():
    X = np.arange(2000)[:, None] % 100
    y = 1.7e9 + X[:, 0]
    model = MLPRegressor(**QUICK).fit(X, y)
    assert r2_score(y, model.predict(X)) == pytest.approx(model.score(X, y), abs=1e-4)
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize("spoiled", ["X", "y"])
def test_rows_of_no_weight_do_not_count(spoiled):
    X, y, weight = x[:, None].copy(), 2 * x, np.arange(2000) >= 20
    (X if spoiled == "X" else y)[:20] = 1e9
    assert MLPRegressor(**QUICK).fit(X, y, weight).score(X[20:], y[20:]) > 0.99


@pytest.mark.parametrize("placeholder", [999_999, -9999])
def test_a_common_placeholder_does_not_flatten_the_real_values(placeholder):
    X = np.where(np.arange(2000) < 240, placeholder, x)[:, None]
    assert MLPClassifier(**QUICK).fit(X, x > 0).score(X[240:], x[240:] > 0) > 0.98


def test_validation_rows_of_no_weight_are_refused():
    with pytest.raises(ValueError, match="validation weights are zero"):
        MLPRegressor(**QUICK).fit(x[:, None], x, validation_data=(x[:, None], x, 0 * x))


def test_intervals_as_labels_are_saved_and_loaded(tmp_path):
    y = pd.cut(pd.Series(x), [-9, 0, 9])
    model = MLPClassifier(**QUICK).fit(x[:, None], y)
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").predict([[-1], [1]]).tolist() == list(y.cat.categories)


def test_a_vocabulary_past_the_size_of_a_safetensors_header_is_saved_and_loaded(tmp_path):
    notes = pd.DataFrame({k: [f"{k}{n}" + "x" * 27_000 for n in range(1000)] * 3 for k in "abcd"})
    model = MLPRegressor(**QUICK, max_epochs=1, early_stopping=False).fit(notes, np.arange(3000.0))
    model.save(tmp_path / "m")
    expected = model.predict(notes[:9])
    assert len(set(expected)) == 9
    np.testing.assert_array_equal(load(tmp_path / "m").predict(notes[:9]), expected)

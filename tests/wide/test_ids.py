"""Category columns of very many values, and very many category columns."""

from collections import Counter

import dask
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from daskmlp import MLPClassifier, MLPRegressor, MLPTrainer, Model
from daskmlp.cli.reports import describe
from daskmlp.export import to_onnx
from daskmlp.inference.placement import compiled_forward
from daskmlp.model.kinds import are_codes

SMALL = {"hidden_layer_sizes": (16,), "random_state": 0}
USERS = 15_000
EFFECTS = np.random.default_rng(0).normal(0, 1.5, USERS)


def visits(rows, seed):
    rng = np.random.default_rng(seed)
    users = np.sort(rng.integers(USERS, size=rows))
    chances = expit(EFFECTS[users])
    return pd.DataFrame({"user": [f"u{n}x" for n in users]}), rng.random(rows) < chances, chances


@pytest.fixture(scope="module")
def model():
    return MLPClassifier(**SMALL, replicas=4, members=2).fit(*visits(14 * USERS, 1)[:2])


def test_rare_ids_are_learned_and_not_learned_by_heart(model):
    X, y, chances = visits(50_000, 2)
    found = model.predict_proba(X)[:, 1]
    assert model.shuffled_  # The rows were sorted by id.
    assert roc_auc_score(y, found) > roc_auc_score(y, chances) - 0.04
    assert log_loss(y, found) < log_loss(y, chances) + 0.045
    assert model.history_[-1]["loss"] > log_loss(y, chances)


def test_names_are_kept_out_of_the_header_and_every_way_of_predicting_agrees(model, tmp_path):
    X = pd.concat([visits(300, 3)[0], pd.DataFrame({"user": ["U14999X", "unseen", None]})])
    expected = model.predict_proba(X)
    assert_allclose(expected[-3], model.predict_proba({"user": "u14999x"})[0], 1e-5)
    model.save(tmp_path / "m")
    assert int.from_bytes((tmp_path / "m").read_bytes()[:8], "little") < 20_000
    loaded = Model.load(tmp_path / "m")
    assert_allclose(loaded.predict_proba(X.to_dict("records")), expected, 1e-5)
    compiled = compiled_forward(loaded.network, 512, "cpu")
    assert_allclose(compiled(loaded.encoding.encode(X)), expected, 1e-4)
    to_onnx(loaded, tmp_path / "m.onnx")
    names = {"user": X["user"].fillna("").str.lower().to_numpy(object)}
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["probabilities"], names)
    assert_allclose(found, expected, 1e-4)


def test_training_on_keeps_the_ids_that_the_new_rows_lack(model):
    X, y, _ = visits(30_000, 4)
    later = MLPClassifier.from_model(model.to_model()).set_params(warm_start=True, max_epochs=3)
    later.fit(X[:15_000], y[:15_000])
    assert roc_auc_score(y[15_000:], later.predict_proba(X[15_000:])[:, 1]) > 0.76
    with pytest.raises(ValueError, match="warm_start"):
        MLPTrainer(model.model_.architecture)


def test_a_limit_keeps_the_most_frequent_and_the_summary_says_what_fell_outside():
    X = pd.DataFrame({"k": np.repeat([f"k{n}x" for n in range(40)], np.arange(40) + 5)})
    model = MLPRegressor(**SMALL, max_categories=20, early_stopping=False, max_epochs=1)
    said = describe(model.fit(X, X.index).to_model())["columns"]["k"]
    assert (
        said
        == "k39x, k38x, k37x, k36x, k35x and 15 more; 30% of rows have a value too rare to learn"
    )
    with pytest.raises(ValueError, match="at most 16,777,215"):
        model.set_params(max_categories=2**24).fit(X, X.index)


def test_memory_bounds_the_vocabulary_and_a_table_that_cannot_fit_is_refused(monkeypatch):
    X = pd.DataFrame({"k": pd.Categorical(np.arange(1_500_000) % 500_000)})
    model = MLPRegressor(**SMALL, early_stopping=False, max_epochs=1, max_categories=10**6)
    with dask.config.set({"daskmlp.memory-limit": "500MB"}):
        with pytest.raises(ValueError, match=r"4,000,1\d\d parameters takes .* max_categories"):
            model.fit(X, X.index)
        monkeypatch.setattr("daskmlp.data.learning.BYTES_PER_VALUE", 10**6)
        some = pd.DataFrame({"k": pd.Categorical(np.arange(9000) % 3000)})
        model.set_params(max_categories="auto").fit(some, some.index)
    assert len(model.to_model().encoding.vocabularies[0]) == 500


def test_hundreds_of_columns_share_one_narrow_table_and_are_still_told_apart():
    codes = np.random.default_rng(0).integers(10, size=(5000, 300))
    X, y = pd.DataFrame(codes).astype("category"), codes[:, 7] - codes[:, 7 + 30]
    model = MLPRegressor(**SMALL).fit(X[:4000], y[:4000])
    assert model.model_.architecture.embedded_width <= 256
    assert model.score(X[4000:], y[4000:]) > 0.95


def test_digits_with_a_long_tail_are_ids_but_amounts_with_one_are_not():
    rng = np.random.default_rng(0)
    ids = np.r_[rng.choice(rng.integers(10**7, size=500), 5000), rng.integers(10**7, size=9000)]
    amounts = np.r_[rng.lognormal(8, 3, 9000).astype(int), 500 * rng.integers(300, size=2000)]
    assert are_codes(Counter(map(str, ids)))
    assert not are_codes(Counter(map(str, amounts)))

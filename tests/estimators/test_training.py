"""What a fit does: the recipe, validation, weights, order and continuing."""

import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import asdict

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.datasets import make_friedman1

from daskmlp import DivergenceError, MLPClassifier, MLPRegressor, load
from daskmlp.estimators import recipe
from daskmlp.estimators.recipe import SETTINGS, Recipe, Workload

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4000, 4))
y = (X[:, 0] + X[:, 1] + RNG.logistic(size=4000) / 2 > 0).astype(int)
SMALL = {"hidden_layer_sizes": (32,), "random_state": 0, "max_epochs": 8}
AUTO = dict.fromkeys(SETTINGS, "auto")


def classifier(**settings):
    return MLPClassifier(**SMALL | settings)


def regressor(**settings):
    return MLPRegressor(**SMALL | settings)


def test_the_defaults_learn_a_smooth_function_nearly_to_its_noise():
    features, targets = make_friedman1(6000, noise=1, random_state=0)
    model = MLPRegressor(random_state=0).fit(features[:5000], targets[:5000])
    assert model.evaluate(features[5000:], targets[5000:])["rmse"] < 1.2


def test_each_setting_can_be_given_and_is_shown():
    chosen = Recipe(3, 3, 50, 7, 0.5, 0.02, 0.01, 0.25, "adamw", 2, 0, (32,))
    model = classifier(**asdict(chosen), validation_fraction=0.25).fit(X, y)
    assert model.recipe_ == chosen
    assert [record["step"] for record in model.history_] == [*range(7, 60, 7), 60]
    assert model.n_iter_ == 3


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.integers(0, 33),
    st.integers(8, 24),
    st.integers(1, 2000),
    st.booleans(),
    st.sampled_from(["cpu", "gpu"]),
    st.sampled_from(["muon", "adamw"]),
)
def test_the_rules_give_a_usable_recipe_at_any_size(
    log_rows, log_parameters, slots, remote, device, optimizer
):
    work = Workload(2**log_rows, 20, 2**log_parameters, slots, remote, device, (128,), optimizer)
    chosen = Recipe.choose(AUTO, work)
    assert 1 <= chosen.replicas <= work.rows
    assert 1 <= chosen.members * chosen.replicas <= slots
    assert min(chosen.local_iterations, chosen.batch_size, chosen.max_epochs) >= 1
    steps = chosen.max_epochs * -(-work.rows // (chosen.replicas * chosen.batch_size))
    assert steps >= 150
    assert steps / chosen.local_iterations >= 0.8 * recipe.least_iterations(chosen.replicas)


def test_early_stopping_keeps_the_best_weights(anywhere):
    # Few rows and no regularisation overfit; one validation chunk is fewer than the workers.
    unregularised = {"weight_decay": 0, "dropout": 0, "max_epochs": 400, "n_iter_no_change": 3}
    model = classifier(**unregularised, replicas=2)
    model.fit(X[:100], y[:100], validation_data=(da.from_array(X[100:]), y[100:]))
    losses = [r["validation_loss"] for r in model.history_ if r["validation_loss"] is not None]
    assert model.n_iter_ < 400
    # Making the totals add up has moved the best loss a little.
    assert losses[-4] == pytest.approx(min(losses), 0.01)
    assert metrics.log_loss(y[100:], model.predict_proba(X[100:])) == pytest.approx(
        losses[-4], 1e-4
    )


def test_held_out_rows_are_not_trained_on():
    noise = RNG.normal(size=(600, 100))
    settings = {"weight_decay": 0, "dropout": 0, "max_epochs": 60, "early_stopping": False}
    last = classifier(**settings, validation_fraction=0.3).fit(noise, y[:600]).history_[-1]
    assert last["loss"] < 0.05 < 1 < last["validation_loss"]


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ({}, 0.2),
        ({"class_weight": "balanced"}, 0.5),
        ({"class_weight": {1: 16}}, 0.8),
        ({"rows": 4}, 0.5),
    ],
)
def test_weights_move_the_probability_as_they_should(weights, expected):
    labels = (np.arange(4000) % 5 == 0).astype(int)
    row_weights = np.where(labels, weights["rows"], 1) if "rows" in weights else None
    model = classifier(class_weight=weights.get("class_weight"), early_stopping=False)
    model.fit(np.ones((4000, 1)), labels, row_weights)
    assert model.predict_proba([[1]])[0, 1] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("settings", "statistic"),
    [
        ({"loss": "squared_error"}, 100),
        ({"loss": "poisson"}, 100),
        ({"loss": "absolute_error"}, 100 * np.log(2)),
        ({"loss": "quantile", "quantile": 0.9}, 100 * np.log(10)),
    ],
)
def test_each_loss_predicts_its_statistic(settings, statistic):
    group = np.arange(8000) % 2
    targets = np.random.default_rng(1).exponential(100, 8000) * (1 + group)
    predicted = (
        regressor(**settings, early_stopping=False).fit(group[:, None], targets).predict([[0], [1]])
    )
    assert predicted == pytest.approx([statistic, 2 * statistic], rel=0.08)


def test_hubers_loss_ignores_wild_targets():
    targets = np.where(np.arange(4000) % 50, X[:, 0], 1e6)
    assert regressor(loss="huber").fit(X, targets).score(X, X[:, 0]) > 0.95


def test_without_preprocessing_the_network_takes_the_raw_rows():
    model = regressor(preprocess=False).fit(X * 3 + 1, X[:, 0] + 5)
    np.testing.assert_allclose(model.predict(X), model.model_.apply(X).ravel(), atol=1e-4)


@pytest.mark.parametrize("order", ["mixed", "label", "feature", "category"])
def test_ordered_rows_are_shuffled_and_mixed_ones_are_not(order, monkeypatch, anywhere):
    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 500)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        kind=np.array(list("uv"))[np.arange(4000) % 2]
    )
    key = {"mixed": np.zeros(4000), "label": y, "feature": X[:, 3], "category": frame.kind}[order]
    rows = np.argsort(np.asarray(key), kind="stable")
    model = classifier(replicas=2, early_stopping=False).fit(frame.iloc[rows], y[rows])
    assert model.shuffled_ == (order != "mixed")
    best_possible = metrics.log_loss(y, 1 / (1 + np.exp(-2 * (X[:, 0] + X[:, 1]))))
    assert model.evaluate(frame, y)["log_loss"] < best_possible + 0.01


def test_two_chunks_of_one_class_each(monkeypatch):
    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 2000)
    rows, chunks = np.argsort(y), tuple(np.bincount(y))
    model = classifier(replicas=2).fit(da.from_array(X[rows], (chunks, 4)), y[rows])
    assert model.score(X, y) > classifier(replicas=2).fit(X, y).score(X, y) - 0.01


def test_a_warm_start_continues_the_optimizer_even_through_a_file(tmp_path):
    model = classifier(warm_start=True, early_stopping=False, max_epochs=2).fit(X, y)
    steps = model.history_[-1]["step"]
    model.save(tmp_path / "model")
    copies = [model, load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    for copy in copies:
        copy.fit(X, y)
        counted = copy._record.snapshot.states[0].counters[0]
        assert copy.history_[-1]["step"] == counted == 2 * steps
        np.testing.assert_array_equal(copy.model_.parameters, model.model_.parameters)


def test_partial_fit_learns_from_a_stream_that_starts_with_one_row():
    model = MLPClassifier((32,), random_state=0, learning_rate_init=0.01)
    model.partial_fit(X[:1], y[:1], classes=[0, 1])
    for rows in np.split(np.arange(4000), 10):
        model.partial_fit(X[rows], y[rows])
    assert model.score(X, y) > np.mean((X[:, 0] + X[:, 1] > 0) == y) - 0.02
    with pytest.raises(ValueError, match=r"does not know: \[2\]"):
        model.partial_fit(X[:1], [2])


def test_a_rate_that_the_user_set_is_reported_as_divergence():
    with pytest.raises(DivergenceError):
        regressor(learning_rate_init=1e4).fit(X, X[:, 0])


def test_the_default_rate_rolls_back_until_it_works(monkeypatch, caplog):
    monkeypatch.setattr(recipe, "auto_learning_rate", lambda work, steps: 5.0)
    fit = lambda: regressor(loss="poisson", learning_rate_init="auto").fit(X, np.exp(X[:, 0]))  # noqa: E731
    model = fit()
    assert "lower rate" in caplog.text
    assert model.score(X, np.exp(X[:, 0])) > 0.8
    assert [record["iteration"] for record in model.history_] == list(
        range(1, len(model.history_) + 1)
    )
    np.testing.assert_array_equal(fit().model_.parameters, model.model_.parameters)


def test_a_saved_estimator_keeps_everything_and_predicts_without_jax(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = classifier(class_weight={0: 2.0}).fit(frame, pd.Series(y, name="won"))
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert (loaded.history_, loaded.recipe_, loaded.target_names_) == (
        model.history_,
        model.recipe_,
        ["won"],
    )
    np.testing.assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    script = f"import sys, daskmlp; daskmlp.load({str(tmp_path / 'model')!r}).predict([[0] * 4])"
    subprocess.run([sys.executable, "-c", f"{script}; assert 'jax' not in sys.modules"], check=True)


@pytest.mark.parametrize("classes", [2, 3])
def test_classification_metrics_match_scikit_learns(classes, anywhere, monkeypatch):
    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 700)
    labels, w = y + (classes == 3) * (X[:, 2] > 1), RNG.random(4000)
    model = classifier(max_epochs=1).fit(X, labels)
    found = model.evaluate(da.from_array(X, 700), da.from_array(labels, 900), w)
    scores, predicted = model.predict_proba(X), model.predict(X)
    auc = metrics.roc_auc_score(
        labels, scores[:, 1] if classes == 2 else scores, sample_weight=w, multi_class="ovr"
    )
    assert found["auc"] == pytest.approx(auc, abs=1e-5)
    assert found["accuracy"] == pytest.approx(
        metrics.accuracy_score(labels, predicted, sample_weight=w)
    )
    assert found["log_loss"] == pytest.approx(metrics.log_loss(labels, scores, sample_weight=w))
    np.testing.assert_allclose(
        found["confusion_matrix"], metrics.confusion_matrix(labels, predicted, sample_weight=w)
    )


def test_regression_metrics_match_scikit_learns(monkeypatch):
    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 700)
    targets, w = X[:, :2] ** 2 + 1e8, RNG.random(4000)
    model = regressor(max_epochs=1).fit(X, targets)
    peers = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    expected = {
        name: peer(targets, model.predict(X), sample_weight=w) for name, peer in peers.items()
    }
    assert model.evaluate(da.from_array(X, 700), targets, w) == pytest.approx(
        expected | {"rows": 4000}
    )


def test_unknown_labels_are_named_when_scoring():
    model = classifier(max_epochs=1).fit(X, np.array(["a", "b"])[y])
    with pytest.raises(ValueError, match=r"does not know: \['[ab]\.', '[ab]\.'\]"):
        model.score(X, np.array(["a.", "b."])[y])
    with pytest.warns(UserWarning, match=r"\['c'\]"):
        assert model.score(X[:4], [*model.predict(X[:3]), "c"]) == 0.75


def test_thousands_of_classes_fit_in_little_memory():
    labels = np.arange(60_000) % 3000
    rows = np.c_[labels, labels % 7].astype("float32")
    with dask.config.set({"daskmlp.memory-limit": "1GB"}):
        model = MLPClassifier((4,), max_epochs=1).fit(rows, labels)
    tracemalloc.start()
    accuracy, predicted = model.score(rows, labels), model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy == pytest.approx(np.mean(predicted == labels))
    assert peak < 200e6  # All probabilities at once would take 720 MB.

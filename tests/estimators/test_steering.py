"""What the fit decides from the data: how long to train, the totals, and dates."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daskmlp import MLPClassifier, MLPRegressor
from daskmlp.export import to_onnx
from daskmlp.model.uses import uses

N = 6000
SMALL = {"hidden_layer_sizes": (64, 64), "members": 1, "random_state": 0}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_fit_that_still_gains_trains_on_and_one_that_overfits_stops(rng, tmp_path):
    X = rng.normal(size=(N, 4))
    exact, noise = np.sin(3 * X[:, 0] * X[:, 1]), rng.normal(size=N)
    plain = SMALL | {"embeddings": False}
    model = MLPRegressor(**plain).fit(X, exact)
    recipe = model.recipe_
    assert model.n_iter_ == recipe.max_epochs + recipe.extra_epochs > recipe.max_epochs
    assert (
        MLPRegressor(**plain, max_epochs=recipe.max_epochs).fit(X, exact).n_iter_
        == recipe.max_epochs
    )

    stopped = MLPRegressor(**SMALL).fit(X, noise)
    assert stopped.n_iter_ < recipe.max_epochs
    assert stopped.predict(rng.normal(size=(N, 4))).std() < 0.1

    resumed = MLPRegressor(**plain, checkpoint=tmp_path)
    resumed.set_params(callbacks=lambda report: report.epoch > recipe.max_epochs + 3).fit(X, exact)
    resumed.set_params(callbacks=None).fit(X, exact)
    assert_array_equal(resumed.model_.parameters, model.model_.parameters)


@pytest.mark.parametrize("loss", ["classes", "flags", "squared_error", "poisson"])
def test_predictions_add_up_to_rare_targets(loss, rng):
    X = rng.normal(size=(N, 4))
    y = (rng.random((N, 2)) < np.exp(X[:, :2] - 4.6)).astype(int)
    weight = rng.random(N)
    # Heavy dropout and few epochs leave the totals far out, were they not set.
    settings = SMALL | {"dropout": 0.6, "max_epochs": 3}
    if loss == "flags":
        predicted = MLPClassifier(**settings).fit(X, y, weight).predict_proba(X)
    elif loss == "classes":
        y = y[:, 0]
        predicted = MLPClassifier(**settings).fit(X, y, weight).predict_proba(X)[:, 1]
    else:
        predicted = MLPRegressor(**settings, loss=loss).fit(X, y, weight).predict(X)
    assert weight @ predicted == pytest.approx(weight @ y, rel=0.03)


def dated(rng, days, effect):
    """Return rows up to a day, and those of the 90 days after it, whose targets add `effect`."""
    day = np.r_[rng.integers(days, size=N), rng.integers(days, days + 90, size=2000)]
    X = pd.DataFrame({"x": rng.normal(size=len(day))})
    X["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D")
    y = X["x"].to_numpy() + effect(day) + rng.normal(size=len(day))
    return X[:N], y[:N], X[N:], y[N:]


def errors_with_and_without_the_date(X, y, X_later, y_later):
    return [
        MLPRegressor(**SMALL).fit(X[columns], y).evaluate(X_later, y_later)["rmse"]
        for columns in (["x", "day"], ["x"])
    ]


@pytest.mark.parametrize("days", [270, 800])
def test_a_date_whose_effects_never_recur_does_no_harm_later(days, rng):
    fortnights = rng.normal(size=100)
    fortnights[(days - 1) // 14] = 3  # Carrying the last level on would be ruinous.
    X, y, *later = dated(rng, days, lambda day: fortnights[day // 14] * (day < days))
    with_date, without = errors_with_and_without_the_date(X, y, *later)
    assert with_date < 1.01 * without
    assert MLPRegressor(**SMALL).fit(X, y).evaluate(X, y)["rmse"] < 1.15


@pytest.mark.parametrize(
    "effect",
    [
        lambda day: day / 200,
        lambda day: 2 * np.cos(day * 2 * np.pi / 365),
        lambda day: 3 * (day % 7 > 4),
    ],
    ids=["trend", "season", "weekday"],
)
def test_what_does_recur_is_used_later(effect, rng):
    with_date, without = errors_with_and_without_the_date(*dated(rng, 1050, effect))
    assert with_date < 0.75 * without


def test_onnx_treats_later_dates_alike(rng, tmp_path):
    X, y, X_later, _ = dated(rng, 1050, lambda day: day / 100 + 4 * np.cos(day * 2 * np.pi / 365))
    model = MLPRegressor(**SMALL, max_epochs=2).fit(X, y)
    to_onnx(model, tmp_path / "model.onnx")
    rows = pd.concat([X[:200], X_later[:200], X[:9].assign(day=pd.Timestamp("1999-05-05"))])
    inputs = {"x": rows["x"], "day": (rows["day"] - pd.Timestamp(0)).dt.total_seconds()}
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (found,) = session.run(None, {name: column.to_numpy() for name, column in inputs.items()})
    assert_allclose(found, model.predict(rows), atol=1e-4)


@pytest.mark.parametrize("positives", [6, 24])
def test_a_handful_of_positives_add_up_though_validation_has_none(positives, rng):
    X = pd.DataFrame({"x": rng.normal(size=N), "id": pd.Categorical(rng.integers(600, size=N))})
    y = np.arange(N) < positives
    model = MLPClassifier(**SMALL, max_epochs=8).fit(X, y, validation_data=(X[-99:], y[-99:]))
    assert model.predict_proba(X)[:, 1].sum() == pytest.approx(positives, rel=0.03)


def test_a_trend_is_not_taken_for_a_season(rng):
    X, y, X_later, _ = dated(rng, 1000, lambda day: day / 200)
    model = MLPRegressor(**SMALL).fit(X, y)
    assert "only the latest level, weekday" in uses(model.to_model().encoding)["day"]
    assert model.predict(X_later).mean() == pytest.approx(4.69, abs=0.35)

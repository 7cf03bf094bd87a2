"""Several members, trained side by side and returned as one model."""

import dask
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss

from daskmlp import MLPClassifier, Model, load
from daskmlp.estimators.recipe import SETTINGS, Recipe, Workload
from daskmlp.export import to_onnx
from daskmlp.model.architecture import MLPArchitecture
from daskmlp.model.blocks import Categories, Curves, Layer
from daskmlp.model.ensembles import joined
from daskmlp.training.blend import Blend, best_blend

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(2400, 2)), columns=["a", "b"])
X["shop"] = pd.Categorical(RNG.integers(30, size=2400))
y = np.digitize(X["a"] * X["b"] + RNG.normal(size=2400) / 3, [-0.3, 0.3])
TRAINING, VALIDATION = (X[:2000], y[:2000]), (X[2000:], y[2000:])


def fit(**settings):
    usual = {"members": 3, "replicas": 1, "local_iterations": 8, "max_epochs": 8, "random_state": 0}
    return MLPClassifier((16, 8), **usual | settings).fit(*TRAINING, validation_data=VALIDATION)


@pytest.fixture(scope="module")
def model():
    return fit()


def test_a_joined_network_gives_the_weighted_sum_of_its_members_logits():
    blocks = (Curves(2, 16, 3, codes=1, ramps=4, coarser=(8,)), Categories((5,), (2,)))
    layers = (Layer(6, "tanh", gated=True), Layer(4), Layer(3, "softmax"))
    architecture = MLPArchitecture(4, layers, blocks)
    members = RNG.normal(size=(3, architecture.n_parameters))
    rows = np.c_[RNG.random((50, 3)), RNG.integers(6, size=50)]
    shares, offset = np.array([0.2, 0.5, 0.1]), RNG.normal(size=3)
    each = [architecture.logits(architecture.unflatten(member), rows) for member in members]
    network = joined(architecture, members, shares, offset)
    assert_allclose(network.apply(rows), softmax(np.tensordot(shares, each, 1) + offset, axis=1))


def test_an_ensembles_weights_read_as_those_of_one_wide_network():
    architecture = (
        MLPArchitecture(3).with_layer(4, "tanh").with_layer(2, "tanh").with_layer(1, "tanh")
    )
    members, rows = RNG.normal(size=(2, architecture.n_parameters)), RNG.normal(size=(9, 3))
    network, values = joined(architecture, members, np.array([0.3, 0.6]), np.ones(1)), rows
    for weights, bias in zip(network.weights, network.biases, strict=True):
        values = np.tanh(values @ weights.T + bias)
    assert_allclose(values, network.apply(rows))


def test_the_validation_loss_is_that_of_the_model_that_is_returned(model):
    checked = [r["validation_loss"] for r in model.history_ if r["validation_loss"] is not None]
    loss = log_loss(VALIDATION[1], model.predict_proba(VALIDATION[0]))
    assert np.isclose(checked, loss, rtol=1e-5).any()
    assert loss == pytest.approx(min(checked), rel=5e-3)


def test_the_members_differ_and_are_shown(model):
    second = model.model_.weights[1]
    assert abs(np.corrcoef(second[:8, :16].ravel(), second[8:16, 16:32].ravel())[0, 1]) < 0.5
    assert "3 × (" in repr(model.to_model())
    assert "3 members" in model._repr_html_()
    with pytest.raises(ValueError, match="members=1"):
        model.model_.then(joined(MLPArchitecture(3).with_layer(1), [np.ones(4)], np.ones(1), 0))


def test_an_ensemble_is_one_file_and_one_onnx_graph(model, tmp_path):
    model.save(tmp_path / "model")
    assert_array_equal(Model.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    to_onnx(load(tmp_path / "model"), tmp_path / "model.onnx")
    inputs = {name: X[name].to_numpy() for name in "ab"}
    inputs["shop"] = X["shop"].astype(str).to_numpy(object)
    _, found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)
    assert_allclose(found, model.predict_proba(X), atol=2e-5)


def test_an_ensemble_resumes_to_the_same_weights(model, tmp_path):
    fit(checkpoint=tmp_path, callbacks=lambda report: report.iteration == 5)
    for _ in range(2):  # The second time, the fit is finished.
        assert_array_equal(fit(checkpoint=tmp_path).model_.parameters, model.model_.parameters)


def test_a_cluster_trains_the_same_ensemble(model, client):
    assert_allclose(fit().predict_proba(X), model.predict_proba(X), atol=5e-3)


def test_an_ensemble_trains_on_but_keeps_its_members(model, tmp_path):
    model.save(tmp_path / "model")
    more = load(tmp_path / "model").set_params(warm_start=True, members="auto")
    more.fit(*TRAINING, validation_data=VALIDATION)
    assert more.recipe_.members == 3
    assert more.history_[len(model.history_)]["loss"] < 0.8 * model.history_[0]["loss"]
    with pytest.raises(ValueError, match="from members=3 with 2"):
        more.set_params(members=2).fit(*TRAINING)


@pytest.mark.parametrize(
    ("rows", "slots", "given", "expected"),
    [
        (20_000, 1, {}, (1, 1)),
        (20_000, 4, {}, (1, 4)),
        (20_000, 64, {}, (1, 8)),
        (20_000, 64, {"replicas": 2}, (2, 1)),
        (100_000_000, 8, {}, (8, 1)),
        (100_000_000, 8, {"members": 4}, (2, 4)),
    ],
)
def test_members_take_the_cores_that_replicas_cannot_use(rows, slots, given, expected):
    work = Workload(rows, 50, 50_000, slots, True, "cpu", (128, 128), "muon")
    recipe = Recipe.choose(dict.fromkeys(SETTINGS, "auto") | given, work)
    assert (recipe.replicas, recipe.members) == expected


def test_idle_threads_become_members():
    with dask.config.set(num_workers=3):
        assert fit(members="auto", replicas="auto").recipe_.members == 3


@pytest.mark.parametrize(("rows", "least", "most"), [(10_000, 0.9, 1.0), (5, 0.5, 0.75)])
def test_the_better_member_gains_as_far_as_the_rows_justify(rows, least, most):
    blend, truth = Blend.even(2), RNG.normal(size=(1000, 1))
    logits = truth + np.array([0.0, 1.0])[:, None, None] * RNG.normal(size=(2, 1000, 1))
    for _ in range(20):
        losses = [1 + np.mean((c.logits(logits) - truth) ** 2) for c in blend.candidates(True)]
        blend = best_blend(blend, np.array([1, 9, *losses]), True, rows)
    assert least < blend.shares[0] / blend.shares.sum() <= most

import numpy as np
import pytest
from numpy.testing import assert_allclose

from daskmlp import MLPArchitecture, MLPTrainer, MultilayerPerceptron, Muon
from daskmlp.training.muon import orthogonalised


@pytest.mark.parametrize("scale", [1e-5, 1, 1e6])
@pytest.mark.parametrize("shape", [(5, 9), (9, 5), (1, 4), (40, 40)])
def test_singular_values_go_to_about_one_and_the_vectors_stay(shape, scale):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    matrix = (scale * left * np.geomspace(1, 0.02, min(shape))) @ right
    inner = left.T @ np.asarray(orthogonalised(matrix.astype("float32"))) @ right.T
    assert_allclose(inner, np.diag(np.diag(inner)), atol=2e-3)
    assert_allclose(np.diag(inner), 1, atol=0.3)


def test_a_vanishing_gradient_gives_a_bounded_step():
    for scale in np.geomspace(1e-20, 1e-5, 31):
        assert np.linalg.norm(orthogonalised(np.full((128, 128), scale, "float32")), 2) < 1.3
    assert not np.asarray(orthogonalised(np.zeros((3, 4), "float32"))).any()


def test_the_first_step_against_one_worked_in_numpy():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(64, 4)), rng.normal(size=(64, 4))
    network = MLPArchitecture(4).with_layer(4, "linear", False).with_layer(4, "linear", False)
    hidden, output = np.eye(4) + 0.2 * rng.normal(size=(2, 4, 4))
    start = MultilayerPerceptron(network, np.r_[hidden.ravel(), output.ravel()])
    after = MLPTrainer(network, "l2", Muon(0.01, 0), 1, 64).update(start, X, y).weights

    error = X @ hidden.T @ output.T - y
    left, _, right = np.linalg.svd(output.T @ error.T @ X)
    step = left.T @ (hidden - after[0]) @ right.T / (0.01 * 0.25 * np.sqrt(4))
    assert_allclose(step, np.eye(4), atol=0.3)
    # The output layer takes Adam's step, which at first is the gradient's sign.
    assert_allclose(np.sign(output - after[1]), np.sign(error.T @ X @ hidden.T))
    assert np.ptp(abs(output - after[1])) < 1e-6

import jax
import numpy as np
import pytest
import scipy.special

from daskmlp import SGD, MLPArchitecture, MLPTrainer, MultilayerPerceptron
from daskmlp.model.activations import ACTIVATIONS
from daskmlp.model.losses import Quantile, row_losses

REFERENCE_ACTIVATIONS = {
    "linear": lambda x: x,
    "relu": lambda x: np.where(x > 0, x, 0),
    "leaky_relu": lambda x: np.where(x > 0, x, x / 100),
    "sigmoid": scipy.special.expit,
    "tanh": np.tanh,
    "gelu": lambda x: x * scipy.special.ndtr(x),
    "silu": lambda x: x * scipy.special.expit(x),
    "softmax": lambda x: scipy.special.softmax(x, axis=1),
    "step": lambda x: np.heaviside(x, 0),
}
REFERENCE_LOSSES = {
    "mse": lambda p, y: ((p - y) ** 2).mean(axis=1),
    "l2": lambda p, y: ((p - y) ** 2).sum(axis=1),
    "l1": lambda p, y: np.abs(p - y).sum(axis=1),
    "huber": lambda p, y: scipy.special.huber(1, p - y).sum(axis=1),
    "hinge": lambda p, y: np.maximum(0, 1 - (2 * y - 1) * p).sum(axis=1),
    "log": lambda p, y: -np.log(np.where(y == 1, p, 1 - p)).sum(axis=1),
    "cross_entropy": lambda p, y: -np.log(p[y == 1]),
    "poisson": lambda p, y: scipy.special.kl_div(y, np.exp(p)).sum(axis=1),
    Quantile(0.9): lambda p, y: np.where(y > p, 0.9 * (y - p), 0.1 * (p - y)).sum(axis=1),
}
CASES = [(name, "linear", "mse") for name in ACTIVATIONS if name != "step"]
CASES += [
    ("tanh", "linear", loss) for loss in ("l2", "l1", "huber", "hinge", "poisson", Quantile(0.9))
]
CASES += [
    ("tanh", "sigmoid", "log"),
    ("tanh", "softmax", "log"),
    ("tanh", "softmax", "cross_entropy"),
]


def gradient(model, loss, X, y):
    """One full-batch step of SGD at rate 1 moves the weights by the gradient."""
    trainer = MLPTrainer(model.architecture, loss, SGD(1.0), 1, len(X), dtype="float64")
    return model.parameters - trainer.update(model, X, y).parameters


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_values(name):
    x = np.array([[-800, -2, -0.5, 0, 0.3, 3, 800]])
    tolerance = 1e-3 if name == "gelu" else 1e-12
    np.testing.assert_allclose(ACTIVATIONS[name](x), REFERENCE_ACTIVATIONS[name](x), atol=tolerance)


@pytest.mark.parametrize(("hidden", "output", "loss"), CASES)
def test_gradients_match_finite_differences(hidden, output, loss):
    rng = np.random.default_rng(0)
    architecture = MLPArchitecture(3).with_layer(4, hidden).with_layer(3, output)
    flat = rng.normal(size=architecture.n_parameters)
    X, y = rng.normal(size=(6, 3)), np.eye(3)[rng.integers(3, size=6)]

    def mean_loss(flat):
        prediction = MultilayerPerceptron(architecture, flat, "float64").apply(X)
        return REFERENCE_LOSSES[loss](prediction, y).mean()

    expected = [
        (mean_loss(flat + h) - mean_loss(flat - h)) / 2e-6 for h in 1e-6 * np.eye(len(flat))
    ]
    model = MultilayerPerceptron(architecture, flat, "float64")
    np.testing.assert_allclose(gradient(model, loss, X, y), expected, atol=1e-6)


def test_ignites_gradient():
    architecture = MLPArchitecture(2).with_layer(1, "sigmoid", bias=False)
    model = MultilayerPerceptron(architecture, [0.1, 0.2], "float64")
    assert gradient(model, "mse", [[1, 3]], [1]) == pytest.approx([-0.147134, -0.441402], abs=1e-6)


@pytest.mark.parametrize(
    ("loss", "activation", "value", "slope"),
    [
        ("log", "sigmoid", 400, [1, -1]),
        ("log", "softmax", 800, [2, -2]),
        ("cross_entropy", "softmax", 400, [1, -1]),
    ],
)
def test_a_saturated_wrong_output_keeps_its_loss_and_gradient(loss, activation, value, slope):
    logits, target = np.array([[200, -200]], "float32"), np.array([[0, 1]], "float32")
    found = jax.value_and_grad(lambda z: row_losses(loss, activation, z, target).sum())(logits)
    assert found[0] == pytest.approx(value)
    assert np.ravel(found[1]) == pytest.approx(slope)

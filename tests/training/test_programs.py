"""What is compiled, and what is only an argument."""

import logging
from dataclasses import fields, replace

import jax.numpy as jnp
import numpy as np
import pytest

from daskmlp import SGD, AdamW, MLPArchitecture, MLPClassifier, MLPTrainer, Muon, Nesterov, RProp
from daskmlp.model.blocks import Waves
from daskmlp.model.losses import Quantile
from daskmlp.training import kernels
from daskmlp.training.program import Program

X = np.random.default_rng(0).normal(size=(2000, 3))
y = X.argmax(axis=1)
NETWORK = MLPArchitecture(3).with_layer(7).with_layer(3, "softmax")


@pytest.fixture
def compiled(caplog):
    caplog.set_level(logging.DEBUG, "daskmlp.training.compiled")
    return lambda: sum("Compiling" in message for message in caplog.messages)


def test_an_estimators_rates_and_seed_change_the_weights_and_compile_nothing(compiled):
    def weights(**settings):
        usual = {"max_epochs": 2, "dropout": 0.1, "random_state": 0}
        return MLPClassifier((13,), **usual | settings).fit(X, y).model_.parameters

    first, before = weights(), compiled()
    assert before
    for change in ("learning_rate_init", "weight_decay", "dropout", "outer_momentum"):
        assert not np.allclose(weights(**{change: 0.3}), first, atol=1e-4)
    for seed in range(1, 5):
        assert not np.allclose(weights(random_state=seed), first, atol=1e-4)
    assert compiled() == before


@pytest.mark.parametrize("optimizer", [SGD(), Nesterov(), RProp(), AdamW(), Muon()], ids=repr)
def test_an_optimizers_numbers_compile_nothing(optimizer, compiled):
    def weights(optimizer):
        return MLPTrainer(NETWORK, "cross_entropy", optimizer, 20, seed=0).fit(X, y).parameters

    first, before = weights(optimizer), compiled()
    other = replace(optimizer, **{name: 0.95 * value for name, value in vars(optimizer).items()})
    assert not np.allclose(weights(other), first, atol=1e-5)
    assert compiled() == before


def test_every_field_tells_programs_apart():
    program = Program(NETWORK, Quantile(0.1), SGD)
    others = {
        "architecture": replace(NETWORK, embedding=(Waves(1, 2),)),
        "loss": Quantile(0.2),
        "optimizer": Nesterov,
        "drops": True,
        "smooths": True,
        "averages": True,
        "dtype": "float64",
        "device": "gpu",
        "own_code": "abc",
    }
    assert list(others) == [field.name for field in fields(program)]
    assert len({program, *(replace(program, **{n: v}) for n, v in others.items())}) == 10
    assert program == Program(replace(NETWORK), Quantile(0.1), SGD)


def test_dropout_keeps_the_mean_and_is_independent_between_steps_layers_and_units():
    def dropped(seed, layer):
        rate, ones = jnp.float32(0.25), jnp.ones((400, 250))
        return np.asarray(kernels._dropout(rate, jnp.uint32(seed), layer, ones))

    first = dropped(1, 0)
    assert (np.mean(first == 0), first.mean()) == pytest.approx((0.25, 1), abs=0.01)
    for other in (dropped(2, 0), dropped(1, 1), np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.015

import subprocess
import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from daskmlp import MLPArchitecture, MLPClassifier, MultilayerPerceptron, display

# As a formula this is an error, so drawing it shows that it stayed text.
PRICE = r"$\nonsense{ to $5"
DOUBLER = MultilayerPerceptron(MLPArchitecture(1).with_layer(1, "linear"), [2, 0])


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.add_subplot()
    figure.draw_without_rendering()


@pytest.fixture(scope="module")
def fitted():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["noise", PRICE])
    y = np.where(X[PRICE] > 0, PRICE, "free")
    return MLPClassifier((8,), validation_fraction=0.2, random_state=0).fit(X, y), X, y


def test_learning_curves(fitted, ax):
    history = fitted[0].history_
    training, validation = display.plot_learning_curves(fitted[0], x="step", ax=ax).lines
    assert_array_equal(training.get_xydata(), [(r["step"], r["loss"]) for r in history])
    checked = [r["validation_loss"] for r in history if r["validation_loss"] is not None]
    assert_array_equal(validation.get_ydata(), checked)


@pytest.mark.parametrize(
    ("normalize", "cells", "texts"),
    [
        (False, [[3, 1], [0, 2]], ["3", "1", "2"]),
        (True, [[0.75, 0.25], [0, 1]], ["75%", "25%", "100%"]),
    ],
)
def test_confusion_matrix(ax, normalize, cells, texts):
    sign = MultilayerPerceptron(MLPArchitecture(1).with_layer(2, "softmax", False), [-1, 1])
    X = da.from_array(np.array([[-1.0], [-1], [-1], [1], [1], [1]]), chunks=2)
    display.plot_confusion_matrix(sign, X, [0, 0, 0, 0, 1, 1], normalize=normalize, ax=ax)
    assert_array_equal(ax.images[0].get_array(), cells)
    assert [text.get_text() for text in ax.texts] == texts


def test_labels_stay_text(fitted, ax):
    display.plot_confusion_matrix(*fitted, ax=ax)
    assert [text.get_text() for text in ax.get_xticklabels()] == [PRICE, "free"]


def test_importance_puts_the_largest_on_top(fitted, ax):
    importance = display.permutation_importance(*fitted)
    display.plot_importance(importance, ax=ax)
    assert [text.get_text() for text in ax.get_yticklabels()] == [PRICE, "noise"]
    assert [bar.get_width() for bar in ax.patches] == importance.importances_mean[::-1].tolist()
    assert ax.patches[0].get_y() > ax.patches[1].get_y()


def test_predictions_are_sampled_from_all_chunks(anywhere, ax):
    y = da.arange(500_000.0, chunks=100_000)
    display.plot_predictions(DOUBLER, y[:, None], y, max_rows=1000, ax=ax)
    actual, predicted = ax.collections[0].get_offsets().T
    assert_array_equal(predicted, 2 * actual)
    assert np.histogram(actual, 5, (0, 500_000))[0].tolist() == [200] * 5


def test_activations_with_their_derivatives(ax):
    def cube(x):
        return x**3

    panels = [ax, ax.figure.add_subplot()]
    assert display.plot_activations(["tanh", cube], ax=panels) is ax.figure
    x = ax.lines[0].get_xdata()
    expected = [np.tanh(x), 1 / np.cosh(x) ** 2, x**3, 3 * x**2]
    assert_allclose([line.get_ydata() for p in panels for line in p.lines], expected, atol=1e-7)


def test_the_strongest_units_become_images(ax):
    weights = [1, 0, 0, 0, 0, -1] + [0.1] * 6 + [0, 4, 0, 2, 0, 0]
    model = MultilayerPerceptron(MLPArchitecture(6).with_layer(3, bias=False), weights)
    mosaic = display.plot_weights(model, (2, 3), max_units=2, ax=ax).images[0].get_array()
    assert_array_equal(mosaic.filled(9), [[1, 0, 0, 9, 0, 1, 0], [0, 0, -1, 9, 0.5, 0, 0]])
    with pytest.raises(ValueError, match=r"Pass shape="):
        display.plot_weights(model)


def test_the_wrong_model_is_refused_with_the_fix(fitted):
    with pytest.raises(ValueError, match="Use plot_confusion_matrix"):
        display.plot_predictions(*fitted)
    with pytest.raises(ValueError, match="use plot_predictions"):
        display.plot_confusion_matrix(DOUBLER, [[1]], [1])
    with pytest.raises(ValueError, match="has no history"):
        display.plot_learning_curves(MLPClassifier())


def test_importing_is_cheap_and_a_missing_extra_is_named():
    script = """
import sys, daskmlp.display.progress
assert not {"numpy", "dask", "rich", "matplotlib"} & set(sys.modules)
sys.modules["matplotlib"] = None
daskmlp.display.plot_activations()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'daskmlp[notebook]'" in result.stderr.splitlines()[-1]

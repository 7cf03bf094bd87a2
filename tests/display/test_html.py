import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from daskmlp import MLPArchitecture, MLPClassifier, MultilayerPerceptron
from daskmlp.display import curves


class Page(HTMLParser):
    def __init__(self, value):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(value._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)

    def after(self, text, count):
        start = self.texts.index(text) + 1
        return self.texts[start : start + count]


def history(losses):
    return [{"epoch": i, "loss": v, "validation_loss": None} for i, v in enumerate(losses, 1)]


def test_an_architecture_shows_each_layer():
    assert "inputs" in Page(MLPArchitecture(2)).texts
    page = Page(MLPArchitecture(2).with_layer(10).with_layer(1, "sigmoid", bias=False))
    assert page.after("MLPArchitecture", 9) == [
        *("40 parameters", "2", "inputs"),
        *("10", "relu", "30 params"),
        *("1", "sigmoid, no bias", "10 params"),
    ]


def test_a_model_shows_the_range_of_its_weights():
    page = Page(MultilayerPerceptron(MLPArchitecture(2).with_layer(1), [-1, 3, 7]))
    assert page.after("layer0.weight", 4) == ["1 × 2", "-1", "3", "2"]


def test_an_estimator_shows_names_and_labels_as_text():
    frame = pd.DataFrame(
        {"<u>kind</u>": ["<em>", "a & b"] * 20, "fixed": 1.0, "$size$": [9.0, 11.0] * 20}
    )
    model = MLPClassifier((4,), max_epochs=2, batch_size="auto", random_state=7)
    page = Page(model.fit(frame, ["<h1>yes", "</div>no"] * 20))
    assert not page.tags & {"u", "em", "h1"}
    assert page.after("<u>kind</u>", 2) == ["category", "<em>, a & b"]
    assert page.after("fixed", 2) == ["number", "constant, so ignored"]
    assert page.after("$size$", 2)[1].startswith("centre 10, spread 1.2")
    assert page.after("label", 4) == ["0", "</div>no", "1", "<h1>yes"]
    assert page.after("batch_size", 2) == [str(model.recipe_.batch_size), "automatic"]
    assert page.after("random_state", 1) == ["7"]


def test_a_wide_estimator_stays_small():
    model = MLPClassifier((2,), max_epochs=1).fit(np.eye(20, 3000), np.arange(20) % 2)
    assert "and 2,900 more" in Page(model).texts
    assert len(model._repr_html_()) < 30_000


@pytest.mark.parametrize(
    "losses", [[1.0], [0, 0], [-5, -9], [1e9, 1e-9], [1, np.inf, 0.5], np.linspace(2, 1, 50_000)]
)
def test_any_curve_stays_in_its_frame(losses):
    svg = curves.curves_svg(history(losses))
    points = re.search(r'points="([^"]+)"', svg)[1]
    x, y = np.array([point.split(",") for point in points.split()], float).T
    assert len(svg) < 6000
    assert curves.LEFT <= x.min() <= x.max() <= curves.RIGHT
    assert curves.TOP <= y[0] <= y[-1] <= curves.BOTTOM  # A falling loss goes down the page.

"""`MLPRegressor`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from sklearn.base import RegressorMixin

from daskmlp.data.inputs import Inputs
from daskmlp.estimators.base import ATTRIBUTES, BaseMLP
from daskmlp.estimators.settings import RegressorSettings
from daskmlp.model.heads.base import Metrics
from daskmlp.model.tables import Data
from daskmlp.training.settings import documented


@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorSettings, RegressorMixin, BaseMLP):  # noqa: D101
    __doc__ = f"""A perceptron for one or many numeric targets, good with no arguments.

    Parameters
    ----------
    {documented(RegressorSettings)}

    Attributes
    ----------
    {ATTRIBUTES}
    """

    _settings_class = RegressorSettings

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train for one more epoch on these rows, at a constant rate. Arguments are as for `fit`.

        The first call fixes the preparation, so give it rows that are typical.
        """
        return self._partial_fit(Inputs(X, y, sample_weight))

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Return R², reduced chunk by chunk. Arguments are as for `fit`."""
        return self.evaluate(X, y, sample_weight)["r2"]

    def evaluate(self, X: Data, y: Data, sample_weight: Data = None) -> Metrics:
        """Return all metrics, from one pass over the chunks. Arguments are as for `fit`.

        Returns
        -------
        dict
            ``rows``, ``rmse``, ``mae`` and ``r2``, each the mean over the targets.
        """
        return self._evaluate(X, y, sample_weight)

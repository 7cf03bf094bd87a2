"""`MLPRegressor`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from daskmlp.data.targets import Quantities, Target, TargetSurvey
from daskmlp.estimators.base import ATTRIBUTES, BaseMLP
from daskmlp.estimators.settings import PARAMETERS
from daskmlp.network.losses import Loss, Quantile
from daskmlp.training.arguments import check_choice, check_number

# For each loss: the network's own, and the scaling of targets that suits it.
LOSSES = {
    "squared_error": ("mse", "standard"),
    "absolute_error": ("l1", "robust"),
    "huber": ("huber", "robust"),
    "quantile": ("quantile", "robust"),
    "poisson": ("poisson", "logarithmic"),
}


@dataclass(repr=False, eq=False, kw_only=True)
class MLPRegressor(RegressorMixin, BaseMLP):  # noqa: D101
    __doc__ = f"""A perceptron for one or many numeric targets, good with no arguments.

    Parameters
    ----------
    {PARAMETERS}
    loss : {{"squared_error", "absolute_error", "huber", "quantile", "poisson"}}
        Huber's loss turns linear at an error of one robust standard deviation of the target.
    quantile : float
        The quantile that ``loss="quantile"`` predicts.

    Attributes
    ----------
    {ATTRIBUTES}
    """

    loss: str = "squared_error"
    quantile: float = 0.5

    _kind: ClassVar[str] = "MLPRegressor"

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one more epoch on these rows, at a constant rate. Arguments are as for `fit`.

        The first call fixes the preparation, so give it rows that are typical.
        """
        previous = getattr(self, "_fitted", None)
        return self._train((X, y, sample_weight), None, previous, incremental=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², reduced chunk by chunk. Arguments are as for `fit`."""
        return self.evaluate(X, y, sample_weight)["r2"]

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, Any]:
        """Return all metrics, from one pass over the chunks. Arguments are as for `fit`.

        Returns
        -------
        dict
            ``rows``, ``rmse``, ``mae`` and ``r2``, each the mean over the targets.
        """
        return self._evaluate(X, y, sample_weight)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("loss", self.loss, LOSSES)
        check_number("quantile", self.quantile, below=1, positive=True)

    def _learn_target(self, survey: TargetSurvey, classes: Any, open_ended: bool) -> Target:
        learned = Quantities.learn(survey, LOSSES[self.loss][1], open_ended)
        if self.preprocess:
            return learned
        return Quantities(np.zeros(learned.width), np.ones(learned.width), learned.logarithmic)

    def _loss(self, target: Target) -> Loss:
        if isinstance(target, Quantities) and target.logarithmic != (self.loss == "poisson"):
            raise ValueError(
                "Cannot carry on between the Poisson loss and another. Fit anew instead."
            )
        return Quantile(float(self.quantile)) if self.loss == "quantile" else LOSSES[self.loss][0]

    def _output(self, target: Target) -> str:
        return "linear"

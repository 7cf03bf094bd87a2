"""`MLPClassifier`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from daskmlp.data.targets import Classes, Flags, Target, TargetSurvey
from daskmlp.estimators.base import ATTRIBUTES, BaseMLP
from daskmlp.estimators.fitted import Fitted
from daskmlp.estimators.settings import PARAMETERS
from daskmlp.training.arguments import check_choice


@dataclass(repr=False, eq=False, kw_only=True)
class MLPClassifier(ClassifierMixin, BaseMLP):  # noqa: D101
    __doc__ = f"""A perceptron for binary, multiclass and multi-label targets, with no tuning.

    Parameters
    ----------
    {PARAMETERS}
    class_weight : dict or "balanced", optional
        What the weight of each class's rows is multiplied by.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels; for multi-label targets, the numbers of the columns.
    {ATTRIBUTES}
    """

    class_weight: Any = None

    _kind: ClassVar[str] = "MLPClassifier"

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one more epoch on these rows, at a constant rate.

        The first call fixes the preparation, so give it rows that are typical.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array-like of shape (n_classes,), optional
            All labels, if the first call's rows may lack some.

        Returns
        -------
        self
        """
        previous = getattr(self, "_fitted", None)
        if (
            previous
            and classes is not None
            and not np.array_equal(np.unique(classes), self.classes_)
        ):
            raise ValueError(
                f"classes={classes} is not the same as on the first call, {self.classes_}."
            )
        return self._train((X, y, sample_weight), None, previous, incremental=True, classes=classes)

    def predict_proba(self, X: Any) -> Any:
        """Predict the probability of each class; `X` is as for `predict`.

        Returns
        -------
        array of shape (n_rows, n_classes)
            In the order of `classes_`. Lazy for Dask or Zarr input.
        """
        predictor, X = self._predictor_for(X)
        return predictor.predict(X, probabilities=True)

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`, of shape (n_rows, n_classes)."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, reduced chunk by chunk. Arguments are as for `fit`."""
        return self.evaluate(X, y, sample_weight)["accuracy"]

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, Any]:
        """Return all metrics, from one pass over the chunks. Arguments are as for `fit`.

        A row whose label is not a class counts as wrong, and the label is named in a warning;
        if most rows are such, that is an error.

        Returns
        -------
        dict
            ``rows``, ``accuracy``, ``log_loss`` and, up to 256 classes, ``auc`` (the mean of each
            class against the rest), ``classes`` and ``confusion_matrix`` (a row for each true one).
        """
        return self._evaluate(X, y, sample_weight)

    def _check_settings(self) -> None:
        super()._check_settings()
        if not isinstance(self.class_weight, dict):
            check_choice("class_weight, unless a dict,", self.class_weight, ("balanced", None))

    def _learn_target(self, survey: TargetSurvey, classes: Any, open_ended: bool) -> Target:
        if survey.labels is None:
            assert survey.moments is not None
            return Flags(len(survey.moments.mean))
        if classes is not None:
            return Classes.of(classes)
        return Classes.of(list(survey.labels.table.index), survey.dtype)

    def _class_weights(
        self, target: Target, survey: TargetSurvey
    ) -> tuple[np.ndarray, float] | None:
        if self.class_weight is None:
            return None
        if not isinstance(target, Classes) or survey.labels is None:
            raise ValueError("class_weight needs one label a row. Use sample_weight instead.")
        return target.weights(self.class_weight, survey.labels)

    def _loss(self, target: Target) -> str:
        return "log" if isinstance(target, Flags) else "cross_entropy"

    def _output(self, target: Target) -> str:
        return "sigmoid" if isinstance(target, Flags) else "softmax"

    def _adopt(self, fitted: Fitted) -> None:
        super()._adopt(fitted)
        target = fitted.predictor.target
        self.classes_ = target.values if isinstance(target, Classes) else np.arange(target.width)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

"""`MLPClassifier`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from daskmlp.data.inputs import Inputs
from daskmlp.estimators.base import ATTRIBUTES, BaseMLP
from daskmlp.estimators.settings import ClassifierSettings
from daskmlp.model.heads.base import Metrics
from daskmlp.model.tables import Data
from daskmlp.training.settings import documented


@dataclass(repr=False, eq=False)
class MLPClassifier(ClassifierSettings, ClassifierMixin, BaseMLP):  # noqa: D101
    __doc__ = f"""A perceptron for binary, multiclass and multi-label targets, with no tuning.

    Parameters
    ----------
    {documented(ClassifierSettings)}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels; for multi-label targets, the numbers of the columns.
    {ATTRIBUTES}
    """

    _settings_class = ClassifierSettings

    def partial_fit(
        self, X: Data, y: Data, classes: ArrayLike | None = None, sample_weight: Data = None
    ) -> Self:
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
        known = getattr(self, "classes_", None)
        if (
            classes is not None
            and known is not None
            and not np.array_equal(np.unique(classes), known)
        ):
            raise ValueError(
                f"classes={classes} is not the same as on the first call, {self.classes_}."
            )
        return self._partial_fit(Inputs(X, y, sample_weight), classes)

    def predict_proba(self, X: Data) -> Data:
        """Predict the probability of each class; `X` is as for `predict`.

        Returns
        -------
        array of shape (n_rows, n_classes)
            In the order of `classes_`. Lazy for Dask or Zarr input.
        """
        return self._model_for(X).predict_proba(X)

    def predict_log_proba(self, X: Data) -> Data:
        """Return the logarithm of `predict_proba`, of shape (n_rows, n_classes)."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Return the accuracy, reduced chunk by chunk. Arguments are as for `fit`."""
        return self.evaluate(X, y, sample_weight)["accuracy"]

    def evaluate(self, X: Data, y: Data, sample_weight: Data = None) -> Metrics:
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

"""What the classifier and the regressor have in common, which is nearly everything."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_array, check_is_fitted

from daskmlp.data.chunks import is_frame, is_lazy, unwrap
from daskmlp.data.scheduler import active_scheduler
from daskmlp.data.targets import Target, TargetSurvey, in_order
from daskmlp.estimators import scoring
from daskmlp.estimators.fitted import Fitted
from daskmlp.estimators.fitting import Fitting
from daskmlp.estimators.predictor import Predictor
from daskmlp.estimators.settings import CIRCUMSTANCES, Settings, plain_settings
from daskmlp.network.losses import Loss
from daskmlp.network.storage import Document, PathLike, write_document
from daskmlp.network.views import html_view
from daskmlp.training.checkpoints import Checkpoints
from daskmlp.training.monitor import Monitor

ATTRIBUTES = """recipe_ : Recipe
        The settings that were used, including every automatic choice.
    history_ : list of dict
        After each global iteration: the step, epoch, seconds, loss and validation loss.
    model_ : MultilayerPerceptron
        The network, which takes prepared rows.
    n_iter_ : int
        Epochs that were run.
    shuffled_ : bool
        Whether rows were shuffled between partitions.
    n_features_in_ : int
        Columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame.
    feature_kinds_ : dict
        For each name, ``"number"``, ``"category"`` or ``"date"``.
    target_names_ : list of str or None
        The names of y's columns, if it had any.
    csv_options_ : dict
        The ``--missing`` and ``--text`` of ``daskmlp train``, which the other commands reuse."""


class BaseMLP(Settings, BaseEstimator, ABC):
    """A thin layer over the training loop. Subclasses say what the targets are."""

    _kind: ClassVar[str]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, validation_data: tuple | None = None
    ) -> Self:
        """Train on the active Dask cluster, or on threads if there is none.

        After Ctrl-C the estimator holds the model of the last complete global iteration.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, ...)
            Dask, NumPy, Zarr, xarray, SciPy or pandas, in any order of rows. A data frame may
            have numeric, boolean, text, categorical and date columns. Values may be missing.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            Labels or targets.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's influence, relative to the others.
        validation_data : tuple of (X, y) or (X, y, sample_weight), optional
            Rows to validate on, in place of a random share. Give these for a time series.

        Returns
        -------
        self
        """
        if validation_data is not None:
            if not isinstance(validation_data, tuple | list) or len(validation_data) not in (2, 3):
                raise ValueError("validation_data must be (X, y) or (X, y, sample_weight).")
            validation_data = tuple(map(unwrap, validation_data))
        previous = getattr(self, "_fitted", None) if self.warm_start else None
        return self._train((X, y, sample_weight), validation_data, previous)

    def predict(self, X: Any) -> Any:
        """Predict labels or targets.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, ...)
            Named columns are matched by name, and others are ignored.

        Returns
        -------
        array of shape (n_rows,) or (n_rows, n_targets)
            Lazy for Dask or Zarr input; a Dask data frame's index is kept.
        """
        predictor, X = self._predictor_for(X)
        return predictor.predict(X)

    def save(self, path: PathLike, storage_options: Mapping[str, Any] | None = None) -> None:
        """Write a model file, atomically, to a path or fsspec URL. `daskmlp.load` reads it."""
        check_is_fitted(self)
        header: dict[str, Any] = {"kind": self._kind, "settings": plain_settings(self.get_params())}
        header["csv_options"] = self.csv_options_
        write_document(path, self._fitted.to_document(header), storage_options)

    @classmethod
    def from_document(cls, document: Document, functions: Mapping[str, Callable]) -> Self:
        """Rebuild a fitted estimator; `functions` supplies a user's own activation by name."""
        fitted, settings = (
            Fitted.from_document(document, functions),
            dict(document.header["settings"]),
        )
        settings["hidden_layer_sizes"] = tuple(settings["hidden_layer_sizes"])
        settings["activation"] = functions.get(settings["activation"], settings["activation"])
        if isinstance(settings.get("class_weight"), list):
            settings["class_weight"] = dict(settings["class_weight"])
        estimator = cls(**settings)
        estimator._adopt(fitted)
        estimator.csv_options_ = document.header["csv_options"]
        return estimator

    def _train(
        self,
        inputs: tuple[Any, Any, Any],
        validation_data: tuple | None,
        previous: Fitted | None,
        incremental: bool = False,
        classes: Any = None,
    ) -> Self:
        self._check_settings()
        X, y, sample_weight = map(unwrap, inputs)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if not (is_lazy(X) or is_frame(X)):
            X = check_array(
                X, "csr", dtype=None, ensure_all_finite=False, allow_nd=True, estimator=self
            )
        if previous:
            previous.predictor.features.schema.check(X, type(self).__name__)
            y = in_order(y, previous.predictor.target_names)
        checkpoints = Checkpoints(
            None if incremental else self.checkpoint, self.checkpoint_interval
        )
        verbose = False if incremental and self.verbose == "auto" else self.verbose
        with (
            Monitor(self.callbacks, verbose, self.time_limit) as monitor,
            active_scheduler((X, y, sample_weight), monitor.waiting) as scheduler,
        ):
            fitting = Fitting(self, scheduler, checkpoints, monitor, previous, incremental, classes)
            try:
                self._adopt(fitting.run((X, y, sample_weight), validation_data))
            except KeyboardInterrupt:
                if monitor.latest is not None:
                    self._adopt(fitting.result(monitor.latest))
                raise
        return self

    def _adopt(self, fitted: Fitted) -> None:
        """Set the fitted attributes."""
        self._fitted = fitted
        self.model_, self.recipe_ = fitted.predictor.network, fitted.recipe
        self.history_, self.shuffled_ = fitted.history, fitted.shuffled
        self.n_iter_ = math.ceil(round(fitted.history[-1]["epoch"], 1)) if fitted.history else 0
        schema = fitted.predictor.features.schema
        self.n_features_in_ = schema.width
        self.feature_kinds_ = schema.kinds_by_name
        if schema.names:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self.target_names_ = fitted.predictor.target_names
        self.csv_options_: dict[str, list[str]] = {}

    def _predictor_for(self, X: Any) -> tuple[Predictor, Any]:
        """Check rows. Only lazy ones may go to a GPU: others are in the driver, which has none."""
        if not hasattr(self, "_fitted"):
            check_is_fitted(self)
        X = unwrap(X)
        predictor = self._fitted.predictor
        predictor.features.schema.check(X, type(self).__name__)
        return replace(predictor, device=self.device) if is_lazy(X) else predictor, X

    def _evaluate(self, X: Any, y: Any, sample_weight: Any) -> dict[str, Any]:
        return scoring.evaluate(*self._predictor_for(X), y, sample_weight)

    def _decisive_settings(self) -> dict[str, Any]:
        """Return the settings by which a checkpoint is known."""
        settings = plain_settings(self.get_params()) | {"kind": self._kind}
        return {name: value for name, value in settings.items() if name not in CIRCUMSTANCES}

    @abstractmethod
    def _learn_target(self, survey: TargetSurvey, classes: Any, open_ended: bool) -> Target:
        """Return the encoding of the targets; `open_ended` if later data may differ."""

    @abstractmethod
    def _loss(self, target: Target) -> Loss:
        """Return the loss to train with."""

    @abstractmethod
    def _output(self, target: Target) -> str:
        """Return the last layer's activation."""

    def _class_weights(
        self, target: Target, survey: TargetSurvey
    ) -> tuple[np.ndarray, float] | None:
        """Return a weight for each class and the rows' total weight under them, if any."""
        return None

    def _html_repr(self) -> str:
        # scikit-learn's own hook, so that `set_config(display="text")` still holds.
        fitted = hasattr(self, "_fitted")
        return html_view("estimator_html", self) if fitted else estimator_html_repr(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = bool(self.preprocess)
        tags.target_tags.multi_output = True
        return tags

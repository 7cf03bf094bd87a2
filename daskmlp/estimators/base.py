"""What the classifier and the regressor have in common, which is nearly everything."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_array, check_is_fitted

from daskmlp.data.inputs import Inputs
from daskmlp.estimators.fitting import Trained, fit
from daskmlp.estimators.record import TrainingRecord
from daskmlp.estimators.settings import Settings
from daskmlp.inference.placement import placed
from daskmlp.inference.scoring import evaluate
from daskmlp.model.files import PathLike, StorageOptions
from daskmlp.model.heads.base import Metrics
from daskmlp.model.hooks import html_view
from daskmlp.model.model import Model
from daskmlp.model.tables import Data, is_frame, is_lazy
from daskmlp.training.settings import check_settings, restored_settings, stored_settings

ATTRIBUTES = """recipe_ : Recipe
        The settings that were used, including every automatic choice.
    history_ : list of dict
        After each global iteration: the step, epoch, seconds, loss and validation loss.
    model_ : MultilayerPerceptron
        The network, which takes prepared rows. An ensemble is one network too.
    n_iter_ : int
        Epochs that were run.
    shuffled_ : bool
        Whether rows were shuffled between partitions.
    n_features_in_ : int
        Columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame.
    feature_kinds_ : dict
        For each name, ``"number"``, ``"category"``, ``"date"``, ``"vector"``, ``"sparse"`` or
        ``"empty"``.
    target_names_ : list of str or None
        The names of y's columns, if it had any.
    csv_options_ : dict
        The schema's own spellings of a ``missing`` value, and its columns declared as ``text``."""


class BaseMLP(Settings, BaseEstimator):
    """scikit-learn's interface over `fit` and `Model`. Subclasses add their own settings."""

    _settings_class: ClassVar[type[Settings]]

    def fit(
        self, X: Data, y: Data, sample_weight: Data = None, validation_data: tuple | None = None
    ) -> Self:
        """Train on the active Dask cluster, or on threads if there is none.

        After Ctrl-C the estimator holds the model of the last complete global iteration.

        Parameters
        ----------
        X : array, sparse matrix, data frame or dictionaries of shape (n_rows, ...)
            Dask, NumPy, Zarr, xarray, SciPy, pandas, Polars or Arrow, in any order of rows. A
            table may have numeric, boolean, text, categorical, date, sparse and vector columns.
            Values may be missing.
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
        validation = None
        if validation_data is not None:
            if not isinstance(validation_data, tuple | list) or len(validation_data) not in (2, 3):
                raise ValueError("validation_data must be (X, y) or (X, y, sample_weight).")
            validation = Inputs(*validation_data)
        previous = self._previous() if self.warm_start else None
        inputs = self._checked(Inputs(X, y, sample_weight), previous)
        fit(self._settings(), inputs, validation, previous, self._adopt)
        return self

    def predict(self, X: Data) -> Data:
        """Predict labels or targets.

        Parameters
        ----------
        X : array, sparse matrix, data frame or dictionaries of shape (n_rows, ...)
            Named columns are matched by name, and others are ignored.

        Returns
        -------
        array of shape (n_rows,) or (n_rows, n_targets)
            Lazy for Dask or Zarr input; a Dask data frame's index is kept.
        """
        return self._model_for(X).predict(X)

    def to_model(self) -> Model:
        """Return the fitted `Model`, as `Model.load` would read it from this estimator's file."""
        check_is_fitted(self)
        settings = stored_settings(self)
        if self.device == "gpu":  # A model that was trained on one should not insist on one.
            settings["device"] = "auto"
        return replace(self._model, training=self._record.stored() | {"settings": settings})

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Undo `to_model`."""
        if model.training is None:
            raise ValueError("This model has no record of an estimator's training.")
        settings = restored_settings(cls, model.training["settings"])
        first = model.network.architecture.layers[0].activation
        if callable(first):
            settings["activation"] = first
        estimator = cls(**settings)
        record = TrainingRecord.restored(model.training, model.network.parameters)
        estimator._adopt(Trained(replace(model, training=None), record))
        return estimator

    def save(self, path: PathLike, storage_options: StorageOptions = None) -> None:
        """Write a model file, atomically, to a path or fsspec URL. `daskmlp.load` reads it."""
        self.to_model().save(path, storage_options)

    def _partial_fit(self, inputs: Inputs, classes: ArrayLike | None = None) -> Self:
        verbose = False if self.verbose == "auto" else self.verbose
        settings = replace(self._settings(), checkpoint=None, verbose=verbose)
        previous = self._previous()
        fit(settings, self._checked(inputs, previous), None, previous, self._adopt, True, classes)
        return self

    def _settings(self) -> Settings:
        """Return the checked settings, as a plain value."""
        check_settings(self)
        names = [field.name for field in fields(self._settings_class)]
        return self._settings_class(**{name: getattr(self, name) for name in names})

    def _previous(self) -> Trained | None:
        return Trained(self._model, self._record) if self.__sklearn_is_fitted__() else None

    def _checked(self, inputs: Inputs, previous: Trained | None) -> Inputs:
        """Refuse what scikit-learn expects an estimator to refuse, in its words."""
        if inputs.y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X, y, sample_weight = inputs.unwrapped()
        if not (is_lazy(X) or is_frame(X)):
            X = check_array(
                X, "csr", dtype=None, ensure_all_finite=False, allow_nd=True, estimator=self
            )
        if previous:
            previous.model.schema.admit(X, type(self).__name__)
        return Inputs(X, y, sample_weight)

    def _adopt(self, trained: Trained) -> None:
        """Set the fitted attributes."""
        self._model, self._record = model, record = trained
        self.model_, self.recipe_ = model.network, record.recipe
        self.history_, self.shuffled_ = record.history, record.shuffled
        self.n_iter_ = record.epochs
        if model.classes is not None:
            self.classes_ = model.classes
        schema = model.schema
        self.n_features_in_ = schema.width
        self.feature_kinds_ = dict(schema.kinds)
        if schema.names:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self.target_names_ = schema.target_names or None
        text = [column.name for column in schema.features if column.declared]
        self.csv_options_ = {"missing": list(schema.missing), "text": text}

    def _model_for(self, X: Data) -> Model:
        """Return the model. Only lazy rows may go to a GPU: the driver leaves that to workers."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return placed(self._model, self.device) if is_lazy(X) else self._model

    def _evaluate(self, X: Data, y: Data, sample_weight: Data) -> Metrics:
        return evaluate(self._model_for(X), Inputs(X, y, sample_weight))

    def _repr_html_inner(self) -> str:
        # scikit-learn's own hook, so that `set_config(display="text")` still holds.
        fitted = self.__sklearn_is_fitted__()
        return html_view("estimator_html", self) if fitted else estimator_html_repr(self)

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = bool(self.preprocess)
        tags.target_tags.multi_output = True
        return tags

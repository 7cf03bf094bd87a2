"""Reading a model file as the estimator or the perceptron that saved it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from daskmlp.model.architecture import Functions
from daskmlp.model.files import PathLike, StorageOptions
from daskmlp.model.model import BARE, Model
from daskmlp.model.perceptron import MultilayerPerceptron

if TYPE_CHECKING:
    from daskmlp.estimators.classifier import MLPClassifier
    from daskmlp.estimators.regressor import MLPRegressor


def load(
    path: PathLike, functions: Functions | None = None, storage_options: StorageOptions = None
) -> MultilayerPerceptron | MLPClassifier | MLPRegressor:
    """Read what ``save`` wrote. No code from the file is run, and no cluster is needed.

    To predict only, `Model.load` starts much sooner.

    Parameters
    ----------
    path : path or URL
        The model file.
    functions : mapping of str to callable, optional
        Your own activations, by name, if the model uses any.
    storage_options : mapping, optional
        Passed to fsspec.

    Returns
    -------
    MultilayerPerceptron, MLPClassifier or MLPRegressor
    """
    model = Model.load(path, functions, storage_options)
    if model.kind == BARE:
        return model.network
    from daskmlp.estimators.classifier import MLPClassifier
    from daskmlp.estimators.regressor import MLPRegressor

    estimator = MLPClassifier if model.head.has_labels else MLPRegressor
    return estimator.from_model(model)

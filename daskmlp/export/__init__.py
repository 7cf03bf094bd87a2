"""Models in a form that is served with none of our stack."""

from __future__ import annotations

from importlib.util import find_spec

from numpy.typing import DTypeLike

from daskmlp.model.files import PathLike, StorageOptions, write_bytes

__all__ = ["to_onnx"]


def to_onnx(
    model: object,
    path: PathLike,
    *,
    dtype: DTypeLike | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Write a model as an ONNX file, atomically, with its preparation and its labels.

    A model of numbers takes one input, ``X``, of shape (n_rows, n_features). Any other takes an
    input of shape (n_rows,) for each column, or (n_rows, length) for a vector, under its name.
    Classifiers give ``label`` and ``probabilities``, regressors ``prediction``, and perceptrons
    ``output``.

    Parameters
    ----------
    model : MLPClassifier, MLPRegressor, Model or MultilayerPerceptron
        A fitted model.
    path : str or path
        A path or an fsspec URL.
    dtype : {"float32", "float64"}, optional
        The type of the numeric inputs. By default float64 for a model that was fitted on a data
        frame, or on values whose digits float32 would lose, and otherwise that of the weights.
    storage_options : mapping, optional
        Passed to fsspec.

    Raises
    ------
    ValueError
        Naming the part that ONNX cannot hold, such as your own activation.
    """
    if find_spec("onnx") is None:
        raise ImportError("Export needs onnx. Install it with: pip install 'daskmlp[onnx]'")
    from daskmlp.export.models import onnx_model

    write_bytes(path, onnx_model(model, dtype).SerializeToString(), storage_options)

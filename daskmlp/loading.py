"""Reading a model file of either level."""

from collections.abc import Callable, Mapping
from typing import Any

import daskmlp
from daskmlp.network.storage import PathLike, read_document

_KINDS = ("MultilayerPerceptron", "MLPClassifier", "MLPRegressor")


def load(
    path: PathLike,
    functions: Mapping[str, Callable] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Any:
    """Read what ``save`` wrote. No code from the file is run, and no cluster is needed.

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
    document = read_document(path, "model", storage_options)
    kind = document.header["kind"]
    if kind not in _KINDS:
        raise ValueError(f"{path} holds a {kind!r}, which this daskmlp does not know. Upgrade it.")
    return getattr(daskmlp, kind).from_document(document, functions or {})

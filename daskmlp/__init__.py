"""Train multilayer perceptrons on data larger than memory, with Dask.

Names are imported on first use, so that ``daskmlp --help``, a worker and a loaded model each
pay only for what they need.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from daskmlp.data.files import CSVOptions, ingest, read_dataset, write_predictions
    from daskmlp.estimators.classifier import MLPClassifier
    from daskmlp.estimators.regressor import MLPRegressor
    from daskmlp.loading import load
    from daskmlp.network.architecture import MLPArchitecture
    from daskmlp.network.perceptron import MultilayerPerceptron
    from daskmlp.training.monitor import Report
    from daskmlp.training.optimizers import SGD, AdamW, Nesterov, RProp
    from daskmlp.training.progress import DivergenceError
    from daskmlp.training.trainer import MLPTrainer
    from daskmlp.training.updates import UpdatesStrategy

_HOMES = {
    "AdamW": "training.optimizers",
    "CSVOptions": "data.files",
    "DivergenceError": "training.progress",
    "MLPArchitecture": "network.architecture",
    "MLPClassifier": "estimators.classifier",
    "MLPRegressor": "estimators.regressor",
    "MLPTrainer": "training.trainer",
    "MultilayerPerceptron": "network.perceptron",
    "Nesterov": "training.optimizers",
    "RProp": "training.optimizers",
    "Report": "training.monitor",
    "SGD": "training.optimizers",
    "UpdatesStrategy": "training.updates",
    "ingest": "data.files",
    "load": "loading",
    "read_dataset": "data.files",
    "write_predictions": "data.files",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'daskmlp' has no attribute {name!r}")
    return getattr(importlib.import_module(f"daskmlp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

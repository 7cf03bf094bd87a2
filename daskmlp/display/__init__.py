"""Progress, plots and notebook views of what the other packages produce.

Names are imported on first use, since every fit imports this package for its progress view.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from daskmlp.display.network_plots import plot_activations as plot_activations
    from daskmlp.display.network_plots import plot_weights as plot_weights
    from daskmlp.display.result_plots import plot_confusion_matrix as plot_confusion_matrix
    from daskmlp.display.result_plots import plot_importance as plot_importance
    from daskmlp.display.result_plots import plot_learning_curves as plot_learning_curves
    from daskmlp.display.result_plots import plot_predictions as plot_predictions
    from daskmlp.estimators.importance import permutation_importance as permutation_importance

_HOMES = {
    "permutation_importance": "estimators.importance",
    "plot_activations": "display.network_plots",
    "plot_confusion_matrix": "display.result_plots",
    "plot_importance": "display.result_plots",
    "plot_learning_curves": "display.result_plots",
    "plot_predictions": "display.result_plots",
    "plot_weights": "display.network_plots",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'daskmlp.display' has no attribute {name!r}")
    return getattr(importlib.import_module(f"daskmlp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

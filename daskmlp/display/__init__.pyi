from .network_plots import plot_activations as plot_activations
from .network_plots import plot_weights as plot_weights
from .result_plots import permutation_importance as permutation_importance
from .result_plots import plot_confusion_matrix as plot_confusion_matrix
from .result_plots import plot_importance as plot_importance
from .result_plots import plot_learning_curves as plot_learning_curves
from .result_plots import plot_predictions as plot_predictions

from .data.ingestion import ingest as ingest
from .estimators.classifier import MLPClassifier as MLPClassifier
from .estimators.loading import load as load
from .estimators.regressor import MLPRegressor as MLPRegressor
from .io.dataset import Dataset as Dataset
from .io.options import CSVOptions as CSVOptions
from .io.outputs import check_output as check_output
from .io.predictions import write_predictions as write_predictions
from .io.reading import read_dataset as read_dataset
from .model.architecture import MLPArchitecture as MLPArchitecture
from .model.model import Model as Model
from .model.perceptron import MultilayerPerceptron as MultilayerPerceptron
from .training.monitor import Report as Report
from .training.optimizers import SGD as SGD
from .training.optimizers import AdamW as AdamW
from .training.optimizers import Muon as Muon
from .training.optimizers import Nesterov as Nesterov
from .training.optimizers import RProp as RProp
from .training.progress import DivergenceError as DivergenceError
from .training.trainer import MLPTrainer as MLPTrainer
from .training.updates import UpdatesStrategy as UpdatesStrategy

__version__: str

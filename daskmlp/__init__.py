"""Train multilayer perceptrons on data larger than memory, with Dask.

The names in ``__init__.pyi`` are imported on first use, so that ``daskmlp --help``, a worker and
a loaded model each pay only for what they need.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

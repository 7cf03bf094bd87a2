"""Train multilayer perceptrons on data larger than memory, with Dask."""

__version__ = "0.1.0"

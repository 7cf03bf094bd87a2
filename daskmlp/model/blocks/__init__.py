"""The blocks that a network is made of. Each is written once, for NumPy, JAX and ONNX alike."""

from daskmlp.model.blocks.base import Block, Chance, Parameter, Product, Weights, weigh
from daskmlp.model.blocks.categories import Categories, OneHot
from daskmlp.model.blocks.dates import Horizons
from daskmlp.model.blocks.layers import Layer
from daskmlp.model.blocks.numbers import Curves, Waves
from daskmlp.model.blocks.tables import Bag, Ids, Table

__all__ = [
    "Bag",
    "Block",
    "Categories",
    "Chance",
    "Curves",
    "Horizons",
    "Ids",
    "Layer",
    "OneHot",
    "Parameter",
    "Product",
    "Table",
    "Waves",
    "Weights",
    "weigh",
]

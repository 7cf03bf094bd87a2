"""What a fit leaves behind, and its form in a model file."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from daskmlp.data.features import Features
from daskmlp.data.targets import target_from_json, target_to_json
from daskmlp.estimators.predictor import Predictor
from daskmlp.estimators.recipe import Recipe
from daskmlp.network.perceptron import MultilayerPerceptron
from daskmlp.network.storage import Document
from daskmlp.training.progress import Record, history_from_array, history_to_array
from daskmlp.training.updates import State


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trained model, with what it takes to train on.

    Attributes
    ----------
    predictor : Predictor
        Preparation, network and decoding.
    state : State
        The weights again, with the optimizer's state.
    recipe : Recipe
        The settings of the last fit.
    history : list of dict
        One record for each global iteration.
    shuffled : bool
        Whether rows were shuffled between partitions.
    """

    predictor: Predictor
    state: State
    recipe: Recipe
    history: list[Record]
    shuffled: bool

    def continued_by(self, history: list[Record]) -> list[Record]:
        """Return this model's history, followed by a later one that counts from 0."""
        counted = ("iteration", "step", "epoch", "seconds")
        last = self.history[-1] if self.history else dict.fromkeys(counted, 0)
        return self.history + [
            r | {name: r[name] + last[name] for name in counted} for r in history
        ]

    def to_document(self, header: dict[str, Any]) -> Document:
        """Describe the model as JSON values, besides those in `header`, and arrays."""
        network = self.predictor.network.to_document()
        features, arrays = self.predictor.features.to_parts()
        arrays |= self.state.to_arrays("optimizer") | {"history": history_to_array(self.history)}
        del arrays["optimizer.parameters"]  # The network's own arrays hold them.
        described = {
            "features": features,
            "target": target_to_json(self.predictor.target),
            "target_names": self.predictor.target_names,
            "recipe": asdict(self.recipe),
            "shuffled": self.shuffled,
        }
        return replace(
            network, header=network.header | described | header, arrays={**network.arrays, **arrays}
        )

    @classmethod
    def from_document(cls, document: Document, functions: Mapping[str, Callable]) -> Fitted:
        """Undo `to_document`."""
        header, arrays = document.header, document.arrays
        network = MultilayerPerceptron.from_document(document, functions)
        features = Features.from_parts(header["features"], arrays)
        return cls(
            Predictor(
                features, network, target_from_json(header["target"]), header["target_names"]
            ),
            State.from_arrays({**arrays, "optimizer.parameters": network.parameters}, "optimizer"),
            Recipe(**header["recipe"]),
            history_from_array(arrays["history"]),
            header["shuffled"],
        )

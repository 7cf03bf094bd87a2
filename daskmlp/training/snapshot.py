"""Every member of a fit at one moment. A single network is an ensemble of one."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from daskmlp.model.architecture import MLPArchitecture
from daskmlp.model.ensembles import joined
from daskmlp.model.perceptron import MultilayerPerceptron
from daskmlp.model.storage import Stored
from daskmlp.training.blend import Blend
from daskmlp.training.updates import State


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The state of each member, and how they are blended."""

    states: tuple[State, ...]
    blend: Blend = field(default_factory=Blend.even)

    @property
    def loss(self) -> float:
        """The members' mean training loss over the last global iteration."""
        return float(np.mean([state.loss for state in self.states]))

    def is_finite(self) -> bool:
        """Tell whether the weights and the losses are free of NaN and infinity."""
        return all(state.is_finite() for state in self.states)

    def network(self, architecture: MLPArchitecture) -> MultilayerPerceptron:
        """Return the model that this stands for, given a member's architecture."""
        members = [architecture.flatten(state.weights(architecture)) for state in self.states]
        return joined(architecture, members, self.blend.shares, self.blend.offset)

    def stored(self) -> Stored:
        """Describe the snapshot for a file."""
        return {"states": [state.stored() for state in self.states], "blend": self.blend.stored()}

    @classmethod
    def restored(cls, stored: Stored) -> Snapshot:
        """Undo `stored`."""
        return cls(tuple(map(State.restored, stored["states"])), Blend(**stored["blend"]))

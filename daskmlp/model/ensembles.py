"""Joining trained members into the one perceptron that is returned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from daskmlp.model.architecture import MLPArchitecture
from daskmlp.model.perceptron import MultilayerPerceptron


def joined(
    architecture: MLPArchitecture,
    members: Sequence[np.ndarray],
    shares: np.ndarray,
    offset: np.ndarray,
) -> MultilayerPerceptron:
    """Return the perceptron whose logits are a weighted sum of its members', plus an offset.

    Parameters
    ----------
    architecture : MLPArchitecture
        That of one member, as it was trained.
    members : sequence of ndarray of shape (n_parameters,)
        Their weights.
    shares : ndarray of shape (n_members,)
        What each one's logits are multiplied by.
    offset : ndarray of shape (n_outputs,)
        What is added.
    """
    settled = [architecture.settled(parameters) for parameters in members]
    plain, arrays = settled[0][0], [weights for _, weights in settled]
    result = replace(plain, members=len(members))
    merged = {name: np.stack([member[name] for member in arrays]) for name in plain.parameters}
    output = plain.stages[-1].names
    weighted = merged[output["weight"]] * shares[:, None, None]
    merged[output["weight"]] = np.concatenate(weighted, axis=1)
    if plain.output.bias:
        merged[output["bias"]] = shares @ merged[output["bias"]] + offset
    return MultilayerPerceptron(result, result.flatten(merged), members[0].dtype)

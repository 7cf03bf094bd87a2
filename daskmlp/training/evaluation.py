"""What workers do to measure a model. As in `tasks`, each is pure and imports JAX only inside."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from daskmlp.execution.compiling import padded
from daskmlp.model.blocks import Weights
from daskmlp.model.losses import row_losses
from daskmlp.model.sparse import side_by_side
from daskmlp.model.tables import Matrix
from daskmlp.training import totals
from daskmlp.training.blend import Blend
from daskmlp.training.program import Program
from daskmlp.training.segments import Segments
from daskmlp.training.tasks import Loaded
from daskmlp.training.updates import State

# Rows go through in slabs of one size, so that pieces of any length share one compiled program.
SLAB_ROWS = {"cpu": 512, "gpu": 8192}
SLAB_LOGITS = 1 << 21


def loss_totals(
    program: Program, blend: Blend, piece: Loaded, *states: State, steers: bool
) -> np.ndarray:
    """Return a piece's total weight, then its total loss at the baseline and at each candidate."""
    candidates = [blend.ignorant(), *blend.candidates(steers)]
    activation = program.architecture.output.activation
    found = np.zeros(1 + len(candidates))
    with np.errstate(all="ignore"):  # The driver reports divergence, and better than NumPy.
        for logits, y, weight in _slabs(program, piece, states):
            losses = (row_losses(program.loss, activation, c.logits(logits), y) for c in candidates)
            found += [weight.sum(), *(weight @ each for each in losses)]
    return found


def output_totals(program: Program, blend: Blend, piece: Loaded, *states: State) -> np.ndarray:
    """Return `totals.sums` over a piece."""
    slabs = _slabs(program, piece, states)
    return np.sum([totals.sums(program.loss, blend.logits(z), y, w) for z, y, w in slabs], axis=0)


def compile_ahead(program: Program, state: State) -> None:
    """Compile the forward pass, so that the first check does not have to wait for that."""
    architecture = program.architecture
    _logits(
        program, state.weights(architecture), np.zeros((0, architecture.n_inputs), program.dtype)
    )


def _slabs(
    program: Program, piece: Loaded, states: tuple[State, ...]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the members' logits, the targets as the loss takes them, and the weights."""
    architecture, size = program.architecture, _slab(program)
    arrays = [np.asarray(array)[: piece.count] for array in piece.arrays[:3]]
    if bag := architecture.bag:
        sparse = Segments(*piece.arrays[3:]).matrix(bag, piece.count)
        arrays[0] = side_by_side(arrays[0], sparse)
    members = [state.weights(architecture) for state in states]
    for start in range(0, piece.count, size):
        x, y, weight = (array[start : start + size] for array in arrays)
        if y.ndim == 1:
            y = (y[:, None] == np.arange(architecture.n_outputs)).astype(x.dtype)
        yield np.stack([_logits(program, weights, x) for weights in members]), y, weight


def _logits(program: Program, weights: Weights, x: Matrix) -> np.ndarray:
    from daskmlp.training import kernels
    from daskmlp.training.compiled import call

    pad = partial(padded, length=_slab(program), dtype=program.dtype)
    weights, rows = program.architecture.looked_up(weights, x)
    weights = {**weights, **{name: pad(weights[name]) for name in program.architecture.tables}}
    return np.asarray(call(kernels.forward, program, weights, pad(rows)))[: len(rows)]


def _slab(program: Program) -> int:
    return min(SLAB_ROWS[program.device], 1 + SLAB_LOGITS // program.architecture.n_outputs)

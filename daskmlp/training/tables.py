"""The state of a table in training, and how the replicas' changes to a few of its rows combine."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from daskmlp.model.activations import Array
from daskmlp.model.blocks import Table

# Replicas that each met a row far less often than this saw different things, so their changes
# add up. Those that met it far more often each went the whole way, so theirs are averaged.
SETTLING_EVIDENCE = 30.0
# Where the labels are nearly all noise, a row with so much evidence keeps half of it for the next
# epoch. Where they have little, there is little harm in learning them by heart.
HALF_KEPT = 300.0
# Past this, float32 would soon stop counting.
MOST_EVIDENCE = 1e6


class TableState(NamedTuple):
    """A table, with its optimizer's state.

    Attributes
    ----------
    vectors : array of shape (length, units)
        The weights.
    evidence : array of shape (length,)
        The sum of each row's squared gradients, scaled so that a telling row of data adds about 1.
    moments : array of shape (2, outputs)
        Running means of the second and fourth powers of the gradient, which give that scale.
    noise : array of shape ()
        That of the `Blend` when this epoch began.
    """

    vectors: Array
    evidence: Array
    moments: Array
    noise: Array

    @classmethod
    def untrained(cls, block: Table) -> TableState:
        """Return zeros, so that a value adds nothing until training has met it."""
        zeros = partial(np.zeros, dtype=np.float32)
        sizes = (block.length, block.units)
        return cls(zeros(sizes), zeros(block.length), zeros((2, block.outputs)), np.ones((), "f4"))

    def patch(self, before: TableState) -> Patch:
        """Return what one replica's steps changed."""
        # Eight comparisons at a time, which is why a table's units are a multiple of eight.
        rows = np.flatnonzero((self.vectors != before.vectors).view(np.uint64).any(axis=1))
        evidence = self.evidence[rows] - before.evidence[rows]
        pulls = self.vectors.take(rows, axis=0)
        pulls -= before.vectors.take(rows, axis=0)
        pulls *= (SETTLING_EVIDENCE + evidence)[:, None]
        return Patch(rows.astype(np.int32), pulls, evidence, self.moments)

    def patched(self, patch: Patch) -> TableState:
        """Return the table after a global iteration. A row that one replica saw moves as it did."""
        vectors, evidence = self.vectors.copy(), self.evidence.copy()
        _add(vectors, patch.rows, patch.pulls / (SETTLING_EVIDENCE + patch.evidence)[:, None])
        evidence[patch.rows] = np.minimum(evidence[patch.rows] + patch.evidence, MOST_EVIDENCE)
        return TableState(vectors, evidence, patch.moments, self.noise)

    def faded(self, noise: float, start: TableState | None) -> TableState:
        """Take rare rows back towards the `start` of the fit, or towards 0, before an epoch.

        The vector of a rare value holds the labels of its few rows. Shown those rows again, the
        network would learn to read the labels off it, and be far too sure of new rows.
        """
        evidence = start.evidence if start else 0
        gained = np.maximum(self.evidence - evidence, 0)
        kept = gained / (gained + np.float32(HALF_KEPT * noise**2 + 1e-6))
        vectors = kept[:, None] * self.vectors
        if start:
            vectors += (1 - kept[:, None]) * start.vectors
        return TableState(
            vectors, evidence + kept * gained, self.moments, np.array(noise, np.float32)
        )


class Patch(NamedTuple):
    """The changes of some replicas to a table, which is all of it that travels to be combined.

    Attributes
    ----------
    rows : ndarray of shape (n,)
        The rows that any of them touched, in order.
    pulls : ndarray of shape (n, units)
        The sum of their changes, each times the evidence behind it.
    evidence : ndarray of shape (n,)
        What they added to it.
    moments : ndarray of shape (2, outputs)
        Their mean.
    """

    rows: np.ndarray
    pulls: np.ndarray
    evidence: np.ndarray
    moments: np.ndarray


def combined(patches: Sequence[Patch], shares: Sequence[float]) -> Patch:
    """Join patches, whose `shares` add up to 1. Associative, so it can run in a tree."""
    is_touched = np.zeros(1 + max(patch.rows.max(initial=0) for patch in patches), bool)
    for patch in patches:
        is_touched[patch.rows] = True
    rows, places = np.flatnonzero(is_touched).astype(np.int32), np.cumsum(is_touched) - 1
    pulls = np.zeros((len(rows), patches[0].pulls.shape[1]), np.float32)
    evidence, moments = np.zeros(len(rows), np.float32), np.zeros_like(patches[0].moments)
    for patch, share in zip(patches, shares, strict=True):
        _add(pulls, places[patch.rows], patch.pulls)
        evidence[places[patch.rows]] += patch.evidence
        moments += share * patch.moments
    return Patch(rows, pulls, evidence, moments)


def _add(table: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """Do ``table[rows] += values``, which is far quicker with each row as one item."""
    row = np.dtype((np.void, table.shape[1] * table.itemsize))
    table.view(row).put(rows, (table.take(rows, axis=0) + values).view(row))

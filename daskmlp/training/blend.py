"""How much each member of an ensemble counts, which the validation rows decide.

At each check, the present blend and a few near it are all scored in one pass, and the best is
kept. The loss that is reported is therefore that of the very model that would be returned.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from daskmlp.model.storage import Stored

# What the shares of all members may be multiplied by in a check, and those of one.
SCALE_STEPS, MEMBER_STEPS = (0.9, 0.96, 1.04), (0.5, 0.8, 1.25, 2.0)
SCALE_RANGE = (0.5, 1.05)
# As if so many more rows had spoken for a scale of 1, and for equal shares. Few rows mislead.
SCALE_PRIOR_ROWS, SHARE_PRIOR_ROWS = 200, 4


@dataclass(frozen=True, eq=False)
class Blend:
    """The logits of an ensemble: ``baseline + shift + sum(share * (member's logits - baseline))``.

    Shares that add up to less than 1 temper a model that is too sure of itself.

    Attributes
    ----------
    shares : ndarray of shape (n_members,)
        How much each member counts.
    baseline, shift : ndarray of shape (n_outputs,) or (1,)
        The logits of a model that knows nothing, and what makes the totals add up.
    noise : float
        The share of the baseline's validation loss that was left at the last check.
    loss : float, optional
        Its validation loss, if that was taken with the present weights.
    """

    shares: np.ndarray
    baseline: np.ndarray
    shift: np.ndarray
    noise: float = 1.0
    loss: float | None = None

    @classmethod
    def even(cls, members: int = 1, baseline: np.ndarray | None = None) -> Blend:
        """Return the plain mean."""
        baseline = np.zeros(1) if baseline is None else baseline
        return cls(np.full(members, 1 / members), baseline, np.zeros(1))

    @property
    def offset(self) -> np.ndarray:
        """What is added to the weighted sum of the members' logits."""
        return (1 - self.shares.sum()) * self.baseline + self.shift

    def logits(self, members: np.ndarray) -> np.ndarray:
        """Blend logits of shape (n_members, n_rows, n_outputs) into shape (n_rows, n_outputs)."""
        total = np.einsum("m,mro->ro", self.shares.astype(members.dtype), members)
        return total + self.offset.astype(members.dtype)

    def shifted(self, by: np.ndarray) -> Blend:
        """Return this blend with more added to its logits."""
        return replace(self, shift=self.shift + by)

    def ignorant(self) -> Blend:
        """Return the blend that gives only the baseline."""
        return replace(self, shares=np.zeros(len(self.shares)))

    def candidates(self, steers: bool) -> list[Blend]:
        """Return this blend, and then those near it if it `steers`."""
        shares, scale = [self.shares], self.shares.sum()
        if steers:
            shares += [self.shares * np.clip(scale * s, *SCALE_RANGE) / scale for s in SCALE_STEPS]
        # Of two members, raising the first is the same as lowering the second.
        members = len(self.shares) if len(self.shares) > 2 else len(self.shares) - 1
        for is_member in np.eye(len(self.shares), dtype=bool)[: members * steers]:
            changed = (np.where(is_member, step, 1) * self.shares for step in MEMBER_STEPS)
            shares += [each * scale / each.sum() for each in changed]
        return [replace(self, shares=each) for each in shares]

    def stored(self) -> Stored:
        """Describe the blend for a file."""
        return {name: value for name, value in vars(self).items() if name != "loss"}

    def _doubt(self) -> float:
        """Return how far it is from the plain mean, in rows' worth of loss."""
        scale = self.shares.sum()
        uneven = np.log(self.shares * len(self.shares) / scale)
        return SCALE_PRIOR_ROWS * np.log(scale) ** 2 + SHARE_PRIOR_ROWS * np.mean(uneven**2)


def best_blend(blend: Blend, totals: np.ndarray, steers: bool, rows: int) -> Blend:
    """Choose among a blend's candidates, given their `evaluation.loss_totals`."""
    if not totals[0]:  # Rows that all weigh nothing have no loss to go by.
        return replace(blend, loss=None)
    candidates, losses = blend.candidates(steers), totals[2:] / totals[0]
    doubts = np.array([candidate._doubt() for candidate in candidates])
    best = np.argmin(np.nan_to_num(losses * (1 + doubts / rows), nan=np.inf))
    noise = totals[2 + best] / totals[1] if totals[2 + best] < totals[1] else 1
    return replace(candidates[best], noise=float(noise), loss=float(losses[best]))

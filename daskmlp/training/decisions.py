"""The one record of what a fit has decided, by which a checkpoint is known and resumed."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from daskmlp.data.preparation import Preparation
from daskmlp.model.storage import Stored
from daskmlp.training.settings import (
    Circumstances,
    left_at_default,
    restored_settings,
    stored_settings,
)

S = TypeVar("S", bound=Circumstances)


class AnotherFitError(ValueError):
    """A checkpoint is of other settings or code. The message says how they differ."""


@dataclass(frozen=True, eq=False)
class Decisions:
    """All that was given to a fit or chosen for it. Whatever is None is not yet decided.

    Attributes
    ----------
    settings : dict
        The decisive settings, the kind of fit, and a hash of the model that it starts from.
    defaulted : list of str
        The settings that were left at their defaults. If they still are, they keep the values
        recorded here, whatever the defaults have become.
    preparation : Preparation
        The seed, and all that is done to the data.
    code : str, optional
        A hash of the user's own functions.
    recipe : dict, optional
        An estimator's automatic settings.
    embedding : list of dict, optional
        The blocks before an estimator's layers.
    """

    settings: Stored
    defaulted: list[str]
    preparation: Preparation
    code: str | None = None
    recipe: Stored | None = None
    embedding: list[Stored] | None = None

    @classmethod
    def of(
        cls, kind: str, settings: Circumstances, start: np.ndarray | None, seed: int
    ) -> Decisions:
        """Return what is decided before any data is seen; `start` is any given weights."""
        given = {"kind": kind}
        for name, value in stored_settings(settings, decisive_only=True).items():
            given |= value if isinstance(value, dict) else {name: value}
        start_hash = None if start is None else hashlib.sha256(start.data).hexdigest()
        as_read = json.loads(json.dumps(given | {"starting model": start_hash}, default=repr))
        fingerprints = None if settings.checkpoint is None else ()
        return cls(as_read, left_at_default(settings), Preparation(seed, fingerprints=fingerprints))

    def resumed_by(self, fresh: Decisions, settings: S) -> S:
        """Return the settings with which a new fit carries this one on, or refuse it."""
        # A setting that is newer than this record counts as having been left alone.
        alone = {n for n in fresh.defaulted if n in self.defaulted or n not in self.settings}
        differences = [
            _difference(name, self.settings.get(name), value)
            for name, value in fresh.settings.items()
            if name not in alone and self.settings.get(name) != value
        ]
        if differences:
            other_kind = self.settings["kind"] != fresh.settings["kind"]
            raise AnotherFitError("; ".join(differences[:1] if other_kind else differences))
        recorded = {name: value for name, value in self.settings.items() if name in alone}
        return replace(settings, **restored_settings(type(settings), recorded))

    def with_code(self, code: str | None) -> Decisions:
        """Record the hash of the user's own functions, and refuse others than before."""
        if self.code not in (None, code):
            raise AnotherFitError("the code of your own functions differs")
        return replace(self, code=code)

    def stored(self) -> Stored:
        """Describe the decisions for a file."""
        return vars(self) | {"preparation": self.preparation.stored()}

    @classmethod
    def restored(cls, stored: Stored) -> Decisions:
        """Undo `stored`."""
        return replace(cls(**stored), preparation=Preparation.restored(stored["preparation"]))


def _difference(name: str, recorded: object, now: object) -> str:
    if any(re.fullmatch("[0-9a-f]{64}", str(value)) for value in (recorded, now)):
        return f"the {name} differs"  # A hash tells nobody much.
    return f"{name} was {recorded!r} and is now {now!r}"

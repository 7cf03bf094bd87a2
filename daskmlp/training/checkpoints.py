"""Checkpoints: numbered files in a folder, from which the same fit carries on exactly."""

from __future__ import annotations

import json
import os
import re
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import fsspec
import numpy as np

from daskmlp.network.storage import (
    PARTIAL_SUFFIX,
    DamagedFileError,
    Document,
    PathLike,
    check_writable,
    read_document,
    write_document,
)
from daskmlp.training.progress import Progress, history_from_array, history_to_array
from daskmlp.training.updates import State

FILES_KEPT = 3
_NAME = re.compile(r"checkpoint-(\d+)\.safetensors")
_PLAIN_FIELDS = ("iteration", "stale", "finished", "ceiling", "rollbacks")


class Checkpoints:
    """A fit's checkpoint folder. With no folder, it saves nothing and finds nothing.

    Parameters
    ----------
    folder : path or URL, optional
        Where checkpoints are read from and written to.
    interval : float
        The least time between two writes, in seconds.

    Attributes
    ----------
    choices : dict
        The automatic choices of the fit found in the folder, such as its seed and replicas.
    progress : Progress or None
        How far that fit had come.
    """

    def __init__(self, folder: PathLike | None, interval: float) -> None:
        self.enabled = folder is not None
        self.choices: dict[str, Any] = {}
        self.progress: Progress | None = None
        self._identity: dict[str, Any] = {}
        self._interval = interval
        self._saved_at = time.monotonic()
        if folder is not None:
            self._folder = os.fspath(folder).rstrip("/")
            self._fs, self._root = fsspec.url_to_fs(self._folder)
            if self._fs.isfile(self._root):
                raise NotADirectoryError(f"The checkpoint {folder} is a file; give a folder.")
            self._read_newest()
            if not self.finished:
                check_writable(self._path(0))
        self._saved: Progress | None = self.progress

    @property
    def finished(self) -> bool:
        """Whether the folder holds a fit that has ended."""
        return self.progress is not None and self.progress.finished

    def claim(self, **identity: Any) -> None:
        """State settings or data that decide the fit, and refuse a checkpoint of others."""
        if not self.enabled:
            return
        identity = json.loads(json.dumps(identity, default=_plain))
        differences = [
            _difference(name, self._identity[name], value)
            for name, value in identity.items()
            if self._identity.get(name, value) != value
        ]
        if differences:
            raise ValueError(
                f"The checkpoint in {self._folder} belongs to another fit: "
                f"{'; '.join(differences)}. Use another folder, or delete that one."
            )
        self._identity |= identity

    def save_if_due(self, progress: Progress) -> None:
        """Save, if the interval has passed."""
        if time.monotonic() - self._saved_at >= self._interval:
            self.save(progress)

    def save(self, progress: Progress) -> None:
        """Write a new checkpoint, and only then delete old ones."""
        if not self.enabled or progress is self._saved:
            return
        arrays = {"history": history_to_array(progress.history)}
        header = {
            "identity": self._identity,
            "choices": json.loads(json.dumps(self.choices, default=_plain)),
            "progress": _describe(progress, "latest", arrays),
        }
        numbers = self._numbers()
        write_document(
            self._path(max(numbers, default=0) + 1), Document("checkpoint", header, arrays)
        )
        self._saved, self._saved_at = progress, time.monotonic()
        stale = [f"{self._root}/{_name(number)}" for number in numbers[FILES_KEPT - 1 :]]
        unfinished = [p for p in self._listing() if _NAME.search(p) and p.endswith(PARTIAL_SUFFIX)]
        for path in stale + unfinished:
            with suppress(FileNotFoundError):
                self._fs.rm_file(path)

    def _read_newest(self) -> None:
        numbers = self._numbers()
        for number in numbers:
            try:
                document = read_document(self._path(number), "checkpoint")
            except DamagedFileError:
                if number == numbers[-1]:
                    raise DamagedFileError(
                        f"Every checkpoint in {self._folder} is damaged. Delete them to start over."
                    ) from None
                warnings.warn(
                    f"{self._path(number)} is damaged; resuming from the one before.", stacklevel=4
                )
            else:
                self._identity, self.choices = (
                    document.header["identity"],
                    document.header["choices"],
                )
                records = history_from_array(document.arrays["history"])
                self.progress = _rebuild(
                    document.header["progress"], "latest", document.arrays, records
                )
                return

    def _listing(self) -> list[str]:
        self._fs.invalidate_cache(self._root)
        try:
            return self._fs.ls(self._root, detail=False)
        except FileNotFoundError:
            return []

    def _numbers(self) -> list[int]:
        """Return the numbers of the checkpoints in the folder, newest first."""
        matches = (_NAME.fullmatch(path.rpartition("/")[2]) for path in self._listing())
        return sorted((int(match[1]) for match in matches if match), reverse=True)

    def _path(self, number: int) -> str:
        return f"{self._folder}/{_name(number)}"


def _name(number: int) -> str:
    return f"checkpoint-{number:06d}.safetensors"


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)


def _difference(name: str, saved: Any, now: Any) -> str:
    name = name.replace("__", " ")
    if isinstance(now, str) and re.fullmatch("[0-9a-f]{64}", now):  # A digest tells nobody much.
        return f"the {name} differs"
    return f"{name} was {saved!r} and is now {now!r}"


def _describe(progress: Progress, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Return a progress's plain values, and add its arrays to `arrays`."""
    arrays |= progress.state.to_arrays(prefix)
    if progress.best is not None:
        arrays |= progress.best.to_arrays(f"{prefix}-best")
    anchor = progress.anchor and _describe(progress.anchor, "anchor", arrays)
    values = {name: getattr(progress, name) for name in _PLAIN_FIELDS}
    return values | {"best_loss": repr(progress.best_loss), "anchor": anchor}


def _rebuild(values: Any, prefix: str, arrays: Mapping[str, np.ndarray], records: list) -> Progress:
    has_best = f"{prefix}-best.parameters" in arrays
    return Progress(
        State.from_arrays(arrays, prefix),
        best=State.from_arrays(arrays, f"{prefix}-best") if has_best else None,
        best_loss=float(values["best_loss"]),
        anchor=values["anchor"] and _rebuild(values["anchor"], "anchor", arrays, records),
        records=records,
        **{name: values[name] for name in _PLAIN_FIELDS},
    )

"""Checkpoints: numbered files in a folder, from which the same fit carries on exactly."""

from __future__ import annotations

import os
import re
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from daskmlp.model import files
from daskmlp.model.files import PathLike
from daskmlp.model.storage import DamagedFileError, read_document, write_document
from daskmlp.training.decisions import Decisions
from daskmlp.training.progress import Progress, history_from_array, history_to_array

FILES_KEPT = 3
_NAME = re.compile(r"checkpoint-(\d+)\.safetensors")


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
    decisions : Decisions or None
        Those of the fit that was found in the folder.
    progress : Progress or None
        How far that fit had come.
    """

    def __init__(self, folder: PathLike | None, interval: float) -> None:
        self.decisions: Decisions | None = None
        self.progress: Progress | None = None
        self._folder = None if folder is None else os.fspath(folder).rstrip("/")
        self._interval = interval
        self._saved_at = time.monotonic()
        if folder is not None:
            self._fs, self._root = files.resolve(folder)
            if self._fs.isfile(self._root):
                raise NotADirectoryError(f"The checkpoint {folder} is a file; give a folder.")
            self._read_newest()
            if not self.finished:
                self._check_writable()
        self._saved: Progress | None = self.progress

    @property
    def finished(self) -> bool:
        """Whether the folder holds a fit that has ended."""
        return self.progress is not None and self.progress.finished

    def save_if_due(self, decisions: Decisions, progress: Progress) -> None:
        """Save, if the interval has passed."""
        if time.monotonic() - self._saved_at >= self._interval:
            self.save(decisions, progress)

    def save(self, decisions: Decisions, progress: Progress) -> None:
        """Write a new checkpoint, and only then delete old ones and abandoned drafts."""
        if self._folder is None or progress is self._saved:
            return
        stored = {
            "decisions": decisions.stored(),
            "progress": progress.stored(),
            "history": history_to_array(progress.history),
        }
        names = self._names()
        numbers = _numbers(names)
        if max(numbers, default=0) > self._newest:
            raise in_use(self._folder)
        self._newest += 1
        write_document(self._path(self._newest), "checkpoint", stored)
        self._saved, self._saved_at = progress, time.monotonic()
        drafts = [name for name in names if name.startswith(f"{files.DRAFT_PREFIX}checkpoint")]
        for name in [*map(_name, numbers[FILES_KEPT - 1 :]), *drafts]:
            with suppress(FileNotFoundError):
                self._fs.rm_file(f"{self._root}/{name}")

    def _check_writable(self) -> None:
        try:
            if files.is_local(self._fs):
                self._fs.makedirs(self._root, exist_ok=True)
            files.probe(self._fs, f"{self._root}/{_name(0)}")
        except OSError as error:
            if files.is_passing(error):
                raise
            raise PermissionError(
                f"Cannot write to {self._folder}: {error}. Choose another place."
            ) from error

    def _read_newest(self) -> None:
        numbers = _numbers(self._names())
        self._newest = max(numbers, default=0)
        for number in numbers:
            try:
                stored = read_document(self._path(number), "checkpoint")
            except DamagedFileError:
                if number == numbers[-1]:
                    raise DamagedFileError(
                        f"Every checkpoint in {self._folder} is damaged. Delete them to start over."
                    ) from None
                warnings.warn(
                    f"{self._path(number)} is damaged; resuming from the one before.", stacklevel=2
                )
            else:
                records = history_from_array(stored["history"])
                self.decisions = Decisions.restored(stored["decisions"])
                self.progress = Progress.restored(stored["progress"], records)
                return

    def _names(self) -> list[str]:
        try:
            return [path.rpartition("/")[2] for path in self._fs.ls(self._root, detail=False)]
        except FileNotFoundError:
            return []

    def _path(self, number: int) -> str:
        return f"{self._folder}/{_name(number)}"


@contextmanager
def claimed(folder: PathLike | None) -> Iterator[None]:
    """Keep other fits out of a folder, where its file system has locks.

    Elsewhere, a fit notices another when it finds a checkpoint that it did not write.
    """
    with ExitStack() as held:
        if folder is not None and os.name == "posix":
            import fcntl

            fs, root = files.resolve(folder)
            try:
                if files.is_local(fs):
                    os.makedirs(root, exist_ok=True)
                    held.callback(os.close, descriptor := os.open(root, os.O_RDONLY))
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise in_use(folder) from None
            except OSError:
                pass  # There are no locks here; or `Checkpoints` will say what is wrong.
        yield


def in_use(folder: PathLike) -> BlockingIOError:
    """Return the error for a folder that two fits share."""
    return BlockingIOError(
        f"The checkpoint folder {folder} is in use by another fit. Give each fit its own, or "
        "wait for that one to end."
    )


def _name(number: int) -> str:
    return f"checkpoint-{number:06d}.safetensors"


def _numbers(names: list[str]) -> list[int]:
    """Return the numbers of the checkpoints among some files, newest first."""
    return sorted((int(match[1]) for match in map(_NAME.fullmatch, names) if match), reverse=True)

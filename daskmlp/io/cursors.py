"""Forward-only readers, kept between the tasks of one process.

A gzip stream or a Parquet row group can only be decoded from its start. A task that finishes in
the middle of one leaves its reader here, so that the task for a later part can go on from there.
This only saves time: a task that finds no reader starts again from the beginning.
"""

import threading
from collections.abc import Hashable
from typing import Any

_MAX_READERS = 4
_lock = threading.Lock()
_readers: list[tuple[Hashable, int, Any]] = []


def take(key: Hashable, start: int) -> tuple[int, Any]:
    """Take the reader that is nearest before `start`: (position, reader), or (0, None)."""
    with _lock:
        usable = [(at, i) for i, (k, at, _) in enumerate(_readers) if k == key and at <= start]
        return _readers.pop(max(usable)[1])[1:] if usable else (0, None)


def leave(key: Hashable, position: int, reader: Any) -> None:
    """Leave a reader for another task, dropping the oldest if there are too many."""
    with _lock:
        _readers.append((key, position, reader))
        del _readers[:-_MAX_READERS]


def drop(key: Hashable) -> None:
    """Let go of the readers of something that has been read, since a wide one holds much."""
    with _lock:
        _readers[:] = [entry for entry in _readers if entry[0] != key]

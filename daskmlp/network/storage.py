"""The file format of models and checkpoints: safetensors, with a versioned JSON header.

Nothing in a file is ever run. A checksum covers the header and every array.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import fsspec
import numpy as np
import safetensors
import safetensors.numpy

PathLike = str | os.PathLike[str]

VERSIONS = {"model": 1, "checkpoint": 1}
PARTIAL_SUFFIX = ".partial"


class DamagedFileError(ValueError):
    """A model or checkpoint is cut short, altered, or not ours at all."""


@dataclass(frozen=True)
class Document:
    """What a file holds: its format's name, JSON values, and arrays by name."""

    format: str
    header: dict[str, Any]
    arrays: Mapping[str, np.ndarray]


def write_document(
    path: PathLike, document: Document, storage_options: Mapping[str, Any] | None = None
) -> None:
    """Write a document. Whatever fails, `path` holds either the old file or the whole new one."""
    header = json.dumps(document.header)
    arrays = {name: np.asarray(array, order="C") for name, array in document.arrays.items()}
    metadata = {
        "format": f"daskmlp-{document.format}",
        "version": str(VERSIONS[document.format]),
        "header": header,
        "sha256": _checksum(header, arrays),
    }
    write_bytes(path, safetensors.numpy.save(arrays, metadata), storage_options)


def write_bytes(
    path: PathLike, content: bytes, storage_options: Mapping[str, Any] | None = None
) -> None:
    """Write a file beside `path`, then move it into place."""
    fs, target, partial = _draft(path, storage_options)
    local = getattr(fs, "local_file", False)
    try:
        if local:
            fs.makedirs(os.path.dirname(target), exist_ok=True)
            with open(partial, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
        else:
            fs.pipe_file(partial, content)
            fs.cp_file(partial, target)
    finally:
        with suppress(OSError):
            fs.rm_file(partial)


def check_writable(path: PathLike) -> None:
    """Find out before any long work whether a file can be written, without touching it."""
    fs, target, probe = _draft(path)
    try:
        if getattr(fs, "local_file", False):
            fs.makedirs(os.path.dirname(target), exist_ok=True)
        fs.pipe_file(probe, b"probe")
        fs.rm_file(probe)
    except OSError as error:
        raise PermissionError(f"Cannot write {path}: {error}. Choose another place.") from error


def read_document(
    path: PathLike, format: str, storage_options: Mapping[str, Any] | None = None
) -> Document:
    """Read and verify a document of the given format."""
    fs, target = fsspec.url_to_fs(os.fspath(path), **(storage_options or {}))
    content = fs.cat_file(target)
    try:
        arrays = safetensors.numpy.load(content)
        # safetensors gives metadata only for a local path; its header is a length, then JSON.
        length = int.from_bytes(content[:8], "little")
        metadata = json.loads(content[8 : 8 + length])["__metadata__"]
        found, version, header = metadata["format"], int(metadata["version"]), metadata["header"]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedFileError(
            f"{path} is damaged, or is not a daskmlp {format} file. Check the path."
        ) from error
    if found != f"daskmlp-{format}":
        raise DamagedFileError(f"{path} is a {found} file, not a daskmlp {format}.")
    if version > VERSIONS[format]:
        raise ValueError(
            f"{path} has format version {version}, and this daskmlp reads up to "
            f"{VERSIONS[format]}. Upgrade daskmlp."
        )
    if metadata.get("sha256") != _checksum(header, arrays):
        raise DamagedFileError(f"{path} is damaged: its checksum is wrong. Restore it from a copy.")
    return Document(format, json.loads(header), arrays)


def _draft(
    path: PathLike, storage_options: Mapping[str, Any] | None = None
) -> tuple[Any, str, str]:
    """Return a file's file system, its path there, and an unused path beside it."""
    fs, target = fsspec.url_to_fs(os.fspath(path), **(storage_options or {}))
    if fs.isdir(target):
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file to write.")
    return fs, target, f"{target}.{uuid4().hex}{PARTIAL_SUFFIX}"


def _checksum(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()

"""The file format of models and checkpoints: safetensors, with a versioned JSON header.

What is stored is a tree of dictionaries and lists, whose leaves are single values or arrays. Each
array is named by its path in the tree. Nothing in a file is ever run, and a checksum covers it all.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from daskmlp.model.files import PathLike, StorageOptions, resolve, write_bytes
from daskmlp.model.migrations import FROM_VERSION_1
from daskmlp.model.values import TAG, from_json, to_json

Stored = dict[str, Any]

VERSIONS = {"model": 2, "checkpoint": 2}

_ARRAY = "$array"


class DamagedFileError(ValueError):
    """A model or checkpoint is cut short, altered, or not ours at all."""


def write_document(
    path: PathLike, format: str, tree: Stored, storage_options: StorageOptions = None
) -> None:
    """Write a ``"model"`` or a ``"checkpoint"``, atomically."""
    arrays: dict[str, np.ndarray] = {}
    header = json.dumps(_without_arrays(tree, (), arrays))
    metadata = {
        "format": f"daskmlp-{format}",
        "version": str(VERSIONS[format]),
        "header": header,
        "sha256": _checksum(header, arrays),
    }
    write_bytes(path, safetensors.numpy.save(arrays, metadata), storage_options, tag=format)


def read_document(path: PathLike, format: str, storage_options: StorageOptions = None) -> Stored:
    """Read and verify a file of the given format, and bring it to the present version."""
    fs, target = resolve(path, storage_options)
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
    if version == 1:
        return FROM_VERSION_1[format](json.loads(header), arrays)

    def restore(value: dict) -> object:
        if _ARRAY in value:
            return arrays[value[_ARRAY]]
        return from_json(value) if TAG in value else value

    return json.loads(header, object_hook=restore)


def _without_arrays(value: object, path: tuple[str, ...], arrays: dict[str, np.ndarray]) -> object:
    """Return a tree as JSON values, having moved its arrays to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[".".join(path)] = np.asarray(value, order="C")
        return {_ARRAY: ".".join(path)}
    if isinstance(value, Mapping):
        return {key: _without_arrays(item, (*path, key), arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(item, (*path, str(i)), arrays) for i, item in enumerate(value)]
    return to_json(value)


def _checksum(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()

"""How a checkpoint knows its data: by its partitions, and a hash of their values."""

from collections.abc import Sequence
from dataclasses import dataclass

from dask.delayed import Delayed

from daskmlp.data.digests import digest_of, hashed
from daskmlp.data.partitions import Layout, Partitions
from daskmlp.execution.graphs import task, tree


class OtherDataError(ValueError):
    """The data is not that which was prepared before."""


@dataclass(frozen=True, kw_only=True)
class Fingerprint(Layout):
    """A layout, and the `digest` of the values in it."""

    digest: str


def fingerprint(data: Partitions) -> Delayed:
    """Hash all values, so that new data at the same path and shape is told from the old."""
    digest = tree("digest", hashed, [task("digest", digest_of, part) for part in data.parts])
    layout = {"partition_bytes": data.partition_bytes, "rows": tuple(data.rows)}
    return task("digest", _fingerprint, digest, **layout)


def check_same(earlier: Sequence[Fingerprint], now: Sequence[Fingerprint]) -> None:
    """Refuse training and validation data that differ from earlier ones, if there were any."""
    before, after = ([found.digest for found in some] for some in (earlier, now))
    if before and before != after:
        raise OtherDataError(
            f"the {'validation data' if before[0] == after[0] else 'data'} differs"
        )


def _fingerprint(digest: str, partition_bytes: int, rows: tuple[int, ...]) -> Fingerprint:
    return Fingerprint(partition_bytes, rows, digest=digest)

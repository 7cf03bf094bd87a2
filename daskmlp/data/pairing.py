"""Refusing lazy inputs whose rows might not stay beside their labels.

Rows pair by position. A shuffle, or a random step, may order rows differently each time that it
runs, so all inputs must come out of one and the same run of it.
"""

import re
from collections.abc import Mapping

import pandas as pd

from daskmlp.data.digests import digest_of
from daskmlp.data.rows import OTHER_ORDERS, Rows
from daskmlp.execution.chunks import Chunks, is_array, is_own
from daskmlp.execution.graphs import task, task_names
from daskmlp.execution.scheduler import Scheduler
from daskmlp.model.tables import Data, Matrix, flattened, is_lazy

_SHUFFLE = re.compile(r"(task|simple|disk|p2p)shuffle|shuffle-(transfer|barrier)|hash.?join|zpartd")
_FROM_FRAME = re.compile(r"values|to_dask_array|fused")
_FIX = (
    "Pass X and y as columns of one Dask frame, with no .values, to_dask_array, compute() or "
    "persist() on either; or persist() that frame first, and take both from the result."
)


def check_pairing(
    scheduler: Scheduler, inputs: Mapping[str, Data], lazy: Mapping[str, Chunks]
) -> None:
    """Refuse inputs that would each be put in an order of their own."""
    if len(inputs) < 2:
        return
    _check_sorted_indexes(list(inputs.values()))
    steps = {
        name: task_names(lazy[name].values[0].dask) if name in lazy else set() for name in inputs
    }
    shuffles = [{step for step in some if _SHUFFLE.search(step)} for some in steps.values()]
    arrays = [name for name in lazy if is_array(inputs[name])]
    through_disk = any("zpartd" in step for name in arrays for step in steps[name])
    if through_disk or any(some != shuffles[0] for some in shuffles):
        raise ValueError(
            f"The data goes through Dask's {'disk ' * through_disk}shuffle, as in a merge, sort or "
            f"groupby, which would not keep each row with its label. {_FIX}"
        )
    if not arrays and set.intersection(*steps.values()):
        return  # Frames are computed together, so what they share runs once.
    for name, chunks in lazy.items():
        from_frame = name not in arrays or any(map(_FROM_FRAME.search, steps[name]))
        if from_frame and not is_own(inputs[name]):
            first, second = (
                scheduler.compute(task("order", _order, chunks.values[0])) for _ in "12"
            )
            if first != second:
                raise ValueError(
                    f"{name} comes out differently each time that it is computed, so its rows "
                    f"would not stay with their labels. Give its random step a seed. Or: {_FIX}"
                )


def _check_sorted_indexes(inputs: list[Data]) -> None:
    """Refuse an unsorted pandas index beside the same range in Dask, which has sorted it."""
    indexed = [values for values in inputs if hasattr(values, "index") and not is_array(values)]
    lazy = [values for values in indexed if is_lazy(values) and values.known_divisions]
    ranges = [(values.divisions[0], values.divisions[-1]) for values in lazy]
    for index in (values.index for values in indexed if ranges and not is_lazy(values)):
        if not index.is_monotonic_increasing and (index.min(), index.max()) in ranges:
            raise ValueError(OTHER_ORDERS)


def _order(chunk: Matrix) -> str:
    """Return a hash that depends on which rows a chunk has, and on their order."""
    return digest_of(Rows(flattened(chunk.to_frame() if isinstance(chunk, pd.Series) else chunk)))

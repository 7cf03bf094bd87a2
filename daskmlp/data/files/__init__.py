"""Data sets in files: Zarr, Parquet and CSV in; predictions and training stores out.

Names are imported on first use, so that ``--help`` does not wait for pandas or Zarr.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from daskmlp.data.files.dataset import Dataset
    from daskmlp.data.files.ingestion import ingest
    from daskmlp.data.files.options import CSVOptions
    from daskmlp.data.files.outputs import check_output
    from daskmlp.data.files.predictions import write_predictions
    from daskmlp.data.files.reading import read_dataset
    from daskmlp.data.files.zarr_arrays import open_zarr_array

__all__ = [
    "CSVOptions",
    "Dataset",
    "check_output",
    "ingest",
    "open_zarr_array",
    "read_dataset",
    "write_predictions",
]

_MODULES = {
    "CSVOptions": "options",
    "Dataset": "dataset",
    "check_output": "outputs",
    "ingest": "ingestion",
    "open_zarr_array": "zarr_arrays",
    "read_dataset": "reading",
    "write_predictions": "predictions",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

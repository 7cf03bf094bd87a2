"""Data sets in files: Zarr, Parquet and CSV in; predictions and training stores out.

Names are imported on first use, so that ``--help`` does not wait for pandas or Zarr.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from daskmlp.data.files.zarr_arrays import open_zarr_array

__all__ = ["open_zarr_array"]

_MODULES = {"open_zarr_array": "zarr_arrays"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

"""Undoing how xarray packs an array: a scale, an offset, and a value that stands for a gap."""

import base64
from dataclasses import dataclass

import numpy as np
import zarr


@dataclass(frozen=True)
class Packing:
    """What an array's attributes say by the CF conventions."""

    scale: float
    offset: float
    gaps: tuple[float, ...]

    @classmethod
    def of(cls, array: zarr.Array) -> "Packing | None":
        """Return an array's packing, if it has any."""
        about: dict = dict(array.attrs)
        if array.dtype.kind not in "iuf":
            return None
        # In format 2, xarray keeps its gap as Zarr's own fill value.
        is_format_2 = "_ARRAY_DIMENSIONS" in about and array.metadata.zarr_format == 2
        gap = about.get("_FillValue", array.metadata.fill_value if is_format_2 else None)
        if isinstance(gap, str):
            gap = np.frombuffer(base64.b64decode(gap), "<f8")[0]
        marks = [*np.ravel(about.get("missing_value", [])), *([] if gap is None else [gap])]
        gaps = tuple(float(mark) for mark in marks if mark == mark)
        packing = cls(about.get("scale_factor", 1), about.get("add_offset", 0), gaps)
        return None if packing == cls(1, 0, ()) else packing

    def unpack(self, stored: np.ndarray) -> np.ndarray:
        """Return the values that were meant, as float64 with NaN for gaps."""
        is_gap = np.isin(stored, np.array(self.gaps).astype(stored.dtype))
        return np.where(is_gap, np.nan, stored.astype(np.float64) * self.scale + self.offset)

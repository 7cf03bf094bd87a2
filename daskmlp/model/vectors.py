"""Columns whose cells are lists of numbers, such as embeddings. This side needs only NumPy."""

from collections.abc import Iterable, Sized

import numpy as np

from daskmlp.model.cells import MISSING, is_missing

TEXT_ADVICE = (
    "Parse the text. Dask turns lists into text unless its setting dataframe.convert-string is "
    "False; read_dataset keeps those of a Parquet file."
)


class BadVectorError(ValueError):
    """A cell that is no vector of its column's length. The caller knows what the row is called."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem

    @classmethod
    def of_length(cls, row: int, found: int, length: int) -> "BadVectorError":
        """Return the error for a vector of another length."""
        return cls(
            row,
            f"holds {found:,} numbers, but the column's vectors have {length:,}. Give all one "
            "length, or make this one missing.",
        )


def is_vector(cell: object) -> bool:
    """Tell whether a cell is a flat list."""
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) == 1


def length_of(cells: Iterable[object]) -> int:
    """Return the usual length of the vectors among some cells, or 0 if none is filled."""
    lengths = [len(cell) for cell in cells if is_vector(cell) and isinstance(cell, Sized)]
    return usual_length(np.array(lengths, int))


def usual_length(lengths: np.ndarray) -> int:
    """Return the most frequent of some lengths but 0, so that a stray first row gets the blame."""
    return int(np.bincount(lengths[lengths > 0], minlength=1).argmax())


def stacked(cells: Iterable, n_rows: int, length: int) -> np.ndarray:
    """Return cells as rows of shape (n_rows, length). A missing or empty one is all NaN."""
    rows = np.full((n_rows, length), np.nan)
    for row, cell in enumerate(cells):
        if not is_vector(cell):
            if not _is_gap(cell):
                raise _not_numbers(row, cell)
        elif len(cell) == length:
            try:
                rows[row] = _real(cell) if isinstance(cell, np.ndarray) else cell
            except (TypeError, ValueError):
                raise _not_numbers(row, cell) from None
        elif len(cell):
            raise BadVectorError.of_length(row, len(cell), length)
    return rows


def _is_gap(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() in MISSING
    return not isinstance(cell, Sized) and is_missing(cell)


def _real(cell: np.ndarray) -> np.ndarray:
    if cell.dtype.kind == "c":
        raise TypeError("NumPy would drop the imaginary parts")
    return np.where(cell.mask, np.nan, cell) if hasattr(cell, "mask") else cell


def _not_numbers(row: int, cell: object) -> BadVectorError:
    fix = TEXT_ADVICE if isinstance(cell, str) else "Convert it."
    return BadVectorError(row, f"is {cell!r:.60}, not a flat list of real numbers. {fix}")

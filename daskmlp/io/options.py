"""What a user can say about a CSV file."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class CSVOptions:
    r"""Overrides for CSV files. What is left as None is detected.

    Parameters
    ----------
    separator : str, optional
        One character. ``"tab"``, ``"\\t"`` and ``"space"`` are understood too.
    decimal : {".", ","}, optional
        The decimal mark. By default a column's cells show it, or else the other columns'.
    header : bool, optional
        Whether the first row holds names. Without one they are ``column1``, ``column2``, ...
    skip_rows : int, optional
        Lines above the table, counting empty ones.
    encoding : str, default "utf-8"
        Any text encoding that Python knows.
    date_format : str, optional
        A `strptime` pattern, such as ``"%d/%m/%Y"``. ISO 8601 dates need none.
    missing : sequence of str
        More spellings of a missing value, beside the empty cell, ``?``, ``NA`` and the like.
    text : sequence of str
        Columns to read as text whatever they hold. In these, only empty cells and `missing` are
        missing. This also applies to Parquet files and ingested stores.
    """

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    encoding: str = "utf-8"
    date_format: str | None = None
    missing: Sequence[str] = ()
    text: Sequence[str] = ()

    def __post_init__(self) -> None:
        spelled: dict[str | None, str] = {"tab": "\t", "\\t": "\t", "space": " "}
        separator = spelled.get(self.separator, self.separator)
        object.__setattr__(self, "separator", separator)
        object.__setattr__(self, "missing", tuple(map(str, as_names(self.missing))))
        object.__setattr__(self, "text", as_names(self.text))
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise ValueError(
                f"CSVOptions.separator must be one ASCII character but a quote, not {separator!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"CSVOptions.decimal must be '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise ValueError(f"CSVOptions.skip_rows must be 0 or more, not {self.skip_rows}.")
        if self.date_format is not None and "%" not in self.date_format:
            raise ValueError(
                f"CSVOptions.date_format must be such as %d/%m/%Y, not {self.date_format!r}."
            )
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise ValueError(
                f"CSVOptions.encoding must be such as utf-8 or cp1252, not {self.encoding!r}."
            ) from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)


def as_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return none, one or several names as a tuple."""
    if names is None:
        return ()
    return (names,) if isinstance(names, str) else tuple(names)

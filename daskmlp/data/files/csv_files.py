"""The text of a CSV file as UTF-8 bytes, whatever its compression and encoding."""

import codecs
import lzma
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from daskmlp.data.files import cursors
from daskmlp.data.files.locations import Location

_STEP = 2**22


@dataclass(frozen=True)
class TextFile:
    """A text file. Offsets count its bytes once decompressed and turned into UTF-8."""

    location: Location
    encoding: str
    # Keeps this opening's cursors apart from those of an earlier file at the same path.
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __str__(self) -> str:
        return str(self.location)

    @property
    def is_plain(self) -> bool:
        """Whether offsets are those of the stored bytes, so that reading can start anywhere."""
        return self.location.compression is None and self.encoding in ("utf-8", "utf-8-sig")

    def read(self, start: int, stop: int) -> bytes:
        """Return the bytes from `start` to `stop`, or to the end if that comes first."""
        if self.is_plain:
            stop = min(stop, self.location.size)
            fs, path = self.location.fs, self.location.path
            return fs.cat_file(path, start=start, end=stop) if start < stop else b""
        with self._decoding():
            position, stream = cursors.take(self.token, start)
            stream = stream or self._open()
            while position < start and (skipped := stream.read(min(_STEP, start - position))):
                position += len(skipped)
            data = stream.read(stop - start)
        if len(data) == stop - start:
            cursors.leave(self.token, stop, stream)
        return data

    def text_start(self) -> int:
        """Return the offset after any byte-order mark."""
        return 3 if self.read(0, 3) == codecs.BOM_UTF8 else 0

    def error(self, offset: int, problem: str) -> ValueError:
        """Return an error about the line at `offset`."""
        return ValueError(f"{self}, line {self.line(offset):,}: {problem}")

    def line(self, offset: int) -> int:
        """Return the number of the line at `offset`. This reads the file up to there."""
        line, last = 1, b""
        for start in range(0, offset, _STEP):
            data = self.read(start, min(offset, start + _STEP))
            line += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
            last = data[-1:]
        return line

    def _open(self) -> Any:
        stream = self.location.fs.open(self.location.path, "rb")
        match self.location.compression:
            case "xz":
                stream = lzma.open(stream)  # noqa: SIM115 (the cursor owns it)
            case "zip":
                stream = self._only_member(zipfile.ZipFile(stream))
            case str(compression):
                stream = pa.CompressedInputStream(stream, compression)
        if self.encoding in ("utf-8", "utf-8-sig"):
            return stream
        return pa.transcoding_input_stream(pa.input_stream(stream), self.encoding, "utf-8")

    def _only_member(self, archive: zipfile.ZipFile) -> Any:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        names = [name for name in names if not name.endswith("/")]
        if len(names) != 1:
            raise ValueError(f"{self} holds {len(names)} files, not one. Unpack it first.")
        return archive.open(names[0])

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise ValueError(
                f"{self} is not {self.encoding} text ({error}). Name its encoding with --encoding."
            ) from error
        except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile) as error:
            # Decompressors raise a bare OSError; the system's own errors carry a number.
            if isinstance(error, OSError) and (type(error) is not OSError or error.errno):
                raise
            raise ValueError(
                f"{self} cannot be decompressed ({error}). It is damaged, cut short or "
                "misnamed; copy it again."
            ) from error

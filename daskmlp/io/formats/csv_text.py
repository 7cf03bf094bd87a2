"""The text of a CSV file as UTF-8 bytes, whatever its compression and encoding."""

import codecs
import lzma
import uuid
import zipfile
from typing import Any, BinaryIO

import pyarrow as pa

from daskmlp.io import cursors
from daskmlp.io.locations import Location
from daskmlp.model.files import is_passing

_STEP = 2**22


class TextFile:
    """A text file. Offsets count its bytes once decompressed and turned into UTF-8."""

    def __init__(self, location: Location, encoding: str) -> None:
        self.location, self.encoding = location, encoding.removesuffix("-sig")
        #: Whether offsets are those of the stored bytes, so that reading can start anywhere.
        self.is_plain = location.compression is None and self.encoding == "utf-8"
        #: Of a file that is not plain, this is known once its end has been read.
        self.length = location.size
        # Keeps this opening's cursors apart from those of an earlier file at the same path.
        self._token = uuid.uuid4().hex

    def __str__(self) -> str:
        return str(self.location)

    def read(self, start: int, stop: int) -> bytes:
        """Return the bytes from `start` to `stop`, or to the end if that comes first."""
        if self.is_plain:
            return self.location.read(start, stop)
        try:
            return self._read_stream(start, stop)
        except UnicodeError as error:
            raise ValueError(
                f"{self} is not {self.encoding} text ({error}). See CSVOptions.encoding."
            ) from error
        except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile) as error:
            if is_passing(error) or isinstance(error, FileNotFoundError | PermissionError):
                raise
            raise ValueError(
                f"{self} cannot be decompressed ({error}). It is damaged, cut short or "
                "misnamed; copy it again."
            ) from error

    def after_lines(self, n_lines: int) -> int:
        """Return the offset after any byte-order mark and the first `n_lines` lines."""
        start = 3 if self.read(0, 3) == codecs.BOM_UTF8 else 0
        while n_lines and (data := self.read(start, start + _STEP)):
            lines = data.splitlines(keepends=True)
            lines = lines[: min(n_lines, max(1, len(lines) - 1))]  # The last may be cut short.
            start, n_lines = start + sum(map(len, lines)), n_lines - len(lines)
        return start

    def line(self, offset: int) -> int:
        """Return the number of the line at `offset`. This reads the file up to there."""
        line, last = 1, b""
        for start in range(0, offset, _STEP):
            data = self.read(start, min(offset, start + _STEP))
            line += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
            last = data[-1:]
        return line

    def error(self, offset: int, problem: str) -> ValueError:
        """Return an error about the line at `offset`."""
        return ValueError(f"{self}, line {self.line(offset):,}: {problem}")

    def _read_stream(self, start: int, stop: int) -> bytes:
        position, stream = cursors.take(self._token, start)
        stream = stream or self._open()
        while position < start and (skipped := stream.read(min(_STEP, start - position))):
            position += len(skipped)
        data = stream.read(stop - start)
        if len(data) == stop - start:
            cursors.leave(self._token, stop, stream)
        else:
            self.length = position + len(data)
        return data

    def _open(self) -> BinaryIO:
        stream: Any = self.location.open()
        match self.location.compression:
            case "xz":
                stream = lzma.open(stream)  # noqa: SIM115 (the cursor owns it)
            case "zip":
                archive = zipfile.ZipFile(stream)
                names = [n for n in archive.namelist() if n[-1] != "/" and "__MACOSX" not in n]
                if len(names) != 1:
                    raise ValueError(f"{self} holds {len(names)} files, not one. Unpack it first.")
                stream = archive.open(names[0])
            case str(compression):
                stream = pa.CompressedInputStream(stream, compression)
        if self.encoding == "utf-8":
            return stream
        return pa.transcoding_input_stream(pa.input_stream(stream), self.encoding, "utf-8")

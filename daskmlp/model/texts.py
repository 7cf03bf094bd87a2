"""Many texts in two arrays, which can be hashed without a Python string for each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

_WORD = 8


@dataclass(frozen=True, eq=False)
class Texts:
    """A sequence of texts, laid out as Arrow does.

    Attributes
    ----------
    data : ndarray of shape (n_bytes,)
        Their UTF-8 bytes, one text after another.
    offsets : ndarray of shape (n_texts + 1,)
        Where each starts, from 0, and where the last one ends.
    """

    data: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str]) -> Texts:
        """Pack Python strings."""
        encoded = [text.encode(errors="backslashreplace") for text in texts]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))

    def __sizeof__(self) -> int:
        return self.data.nbytes + self.offsets.nbytes

    @property
    def lengths(self) -> np.ndarray:
        """The bytes in each text, of shape (n_texts,)."""
        return np.diff(self.offsets)

    def take(self, positions: np.ndarray) -> Texts:
        """Select texts by position."""
        lengths = self.lengths[positions]
        offsets = np.r_[0, np.cumsum(lengths)]
        shifts = np.repeat(self.offsets[positions] - offsets[:-1], lengths)
        return Texts(self.data[np.arange(offsets[-1]) + shifts], offsets)

    def hashes(self) -> np.ndarray:
        """Return 64 bits for each text, of shape (n_texts,), that are the same in any process."""
        lengths = self.lengths
        counts = lengths // _WORD + 1
        firsts = np.cumsum(counts) - counts
        skipped = _WORD * (np.arange(counts.sum()) - np.repeat(firsts, counts))
        # A word that starts at every byte, so that one look-up reads eight.
        data = np.concatenate([self.data, np.zeros(_WORD, np.uint8)])
        everywhere = np.ndarray(len(self.data) + 1, "<u8", data, strides=(1,))
        words = everywhere[np.repeat(self.offsets[:-1], counts) + skipped]
        # A text's last word runs on into the next text.
        words[firsts + counts - 1] &= (1 << (8 * (lengths % _WORD))).astype(np.uint64) - 1
        words ^= _scrambled(skipped.astype(np.uint64) + 1)
        return _scrambled(np.add.reduceat(_scrambled(words), firsts) + lengths.astype(np.uint64))


def _scrambled(bits: np.ndarray) -> np.ndarray:
    """Mix 64-bit integers one to one, by SplitMix64's constants."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)

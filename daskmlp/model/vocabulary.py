"""The known values of a category column, and the code that any name gets."""

from __future__ import annotations

import string
import sys
from functools import cached_property

import numpy as np

from daskmlp.model.cells import MISSING, loose_name
from daskmlp.model.storage import Stored
from daskmlp.model.texts import Texts

#: Codes travel as float32, which holds no more whole numbers.
MAX_CODE = 2**24 - 1

# For so few names, a dictionary of earlier answers is quicker than NumPy.
_FEW_NAMES, _REMEMBERED = 8, 10_000
_GAPS = Texts.of(MISSING)
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)
# What a byte shows of its text: that it is not just digits, not a number or a time, or not ASCII.
_NO_DIGIT, _WORD, _FOREIGN = 1, 2, 4
_SIGNS = np.array(
    [
        _NO_DIGIT * (character not in string.digits)
        + _WORD * (character in string.ascii_letters and character not in "eET")
        + _FOREIGN * (not character.isascii() or character in "([")
        for character in map(chr, range(256))
    ],
    np.uint8,
)


class Vocabulary:
    """The known values of a category column. Their codes run from 1, and 0 is any other.

    Names are matched by 64-bit hashes, so that millions of them need no Python strings.

    Parameters
    ----------
    names : Texts
        The values, from the most frequent. A missing one is "".
    coverage : float
        The share of the training rows that had one of them.
    """

    def __init__(self, names: Texts, coverage: float = 1.0) -> None:
        self.names, self.coverage = names, coverage
        self._answers: dict[bytes, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.names)

    def __reduce__(self) -> tuple[type, tuple]:
        return Vocabulary, (self.names, self.coverage)

    def __sizeof__(self) -> int:
        return sys.getsizeof(self.names)

    def codes(self, names: Texts) -> np.ndarray:
        """Return each name's code. One that is not known exactly may still mean a known one."""
        if len(names) > _FEW_NAMES:
            return self._codes(names)
        question = names.offsets.tobytes() + names.data.tobytes()
        if (answer := self._answers.get(question)) is None:
            answer = self._codes(names)
            if len(self._answers) < _REMEMBERED and len(question) < 1000:
                self._answers[question] = answer
        return answer

    def first(self, count: int) -> list[str]:
        """Return the most frequent values."""
        return [self.names[index] for index in range(min(count, len(self)))]

    @cached_property
    def gaps(self) -> list[str]:
        """The known values that a CSV reader takes for missing unless it is told: "", NA, ..."""
        codes = self._exact.codes(_GAPS.hashes())
        return [name for name, code in zip(MISSING, codes, strict=True) if code]

    def stored(self) -> Stored:
        """Describe the vocabulary for a file."""
        return {**vars(self.names), "coverage": self.coverage}

    @classmethod
    def restored(cls, stored: Stored) -> Vocabulary:
        """Undo `stored`."""
        return cls(Texts(stored["data"], stored["offsets"]), stored["coverage"])

    def _codes(self, names: Texts) -> np.ndarray:
        hashes = names.hashes()
        codes = self._exact.codes(hashes)
        if len(unknown := np.flatnonzero(codes == 0)):
            loose = _loose_hashes(names.take(unknown))
            gaps = _GAPS.hashes()
            loose[np.isin(hashes[unknown], gaps)] = gaps[MISSING.index("")]
            codes[unknown] = self._loose.codes(loose)
        return codes

    @cached_property
    def _exact(self) -> _Index:
        return _Index(self.names.hashes())

    @cached_property
    def _loose(self) -> _Index:
        return _Index(_loose_hashes(self.names), unambiguous=True)


class _Index:
    """Finds hashes among those of the codes from 1. Of equal ones it takes the last, or none."""

    def __init__(self, hashes: np.ndarray, unambiguous: bool = False) -> None:
        order = np.argsort(hashes, kind="stable")
        self._hashes = np.r_[np.uint64(0), hashes[order]]
        self._codes = np.r_[0, order + 1].astype(np.int32)
        if unambiguous:
            self._codes[1:][self._hashes[1:] == self._hashes[:-1]] = 0

    def codes(self, hashes: np.ndarray) -> np.ndarray:
        # In order, each search finds most of its path in the CPU's cache.
        order, places = np.argsort(hashes), np.empty(len(hashes), int)
        places[order] = np.searchsorted(self._hashes, hashes[order], "right") - 1
        return np.where(self._hashes[places] == hashes, self._codes[places], 0)


def _loose_hashes(names: Texts) -> np.ndarray:
    """Return the hash of each `loose_name`, which for most names is just their lower case."""
    hashes = Texts(_LOWER[names.data], names.offsets).hashes()
    filled = np.flatnonzero(names.lengths)
    starts = names.offsets[filled]
    signs = np.bitwise_or.reduceat(_SIGNS[names.data], starts)
    is_plain = (signs == _NO_DIGIT + _WORD) | ((signs == 0) & (names.data[starts] != ord("0")))
    others = filled[~is_plain]
    hashes[others] = Texts.of(loose_name(names[index]) for index in others).hashes()
    return hashes

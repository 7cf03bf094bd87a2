"""The known values of a category column, and the code that any name gets."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from daskmlp.model.cells import MISSING, loose_name, to_name


class Vocabulary:
    """The known values of a category column. Their codes run from 1, and 0 is any other.

    Parameters
    ----------
    names : sequence of str
        The values. A missing one is "".
    coverage : float
        The share of the training rows that had one of them.
    """

    def __init__(self, names: Sequence[str], coverage: float = 1.0) -> None:
        self.names, self.coverage = tuple(names), coverage

    def __len__(self) -> int:
        return len(self.names)

    def __reduce__(self) -> tuple[type, tuple]:
        return Vocabulary, (self.names, self.coverage)

    def code(self, name: str) -> int:
        """Return a name's code. One that is not known exactly may still mean a known one."""
        if name in self._exact:
            return self._exact[name]
        return self._loose.get("" if name in MISSING else loose_name(name), 0)

    @cached_property
    def like_gaps(self) -> list[str]:
        """The known values that a CSV reader takes for missing unless it is told, such as NA."""
        return [name for name in MISSING[1:] if name in self._exact]

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {to_name(name): code for code, name in enumerate(self.names, 1)}

    @cached_property
    def _loose(self) -> dict[str, int]:
        loose = {name: loose_name(name) for name in self._exact}
        counts = Counter(loose.values())
        return {loose[name]: code for name, code in self._exact.items() if counts[loose[name]] == 1}

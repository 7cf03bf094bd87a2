"""What a column of text holds, judged from all of its different cells."""

from collections.abc import Mapping
from itertools import pairwise
from statistics import median

from daskmlp.model.numbers import is_measurement, looks_like_number

# Up to so many different words among numbers are stray cells, which are named as errors.
STRAY_WORDS = 10
# Up to so many values that recur make categories, such as 0, 1, 2 and "3+".
FEW_VALUES = 16
_RECURRENCES = 3
_MANY_MEASUREMENTS = 20
_MANY_IDS, _WIDE_GAP = 100, 100


def holds_numbers(counts: Mapping[str, int]) -> bool:
    """Tell whether a column is numbers but for stray cells, given how often each text occurs."""
    # A number that is still in its quotes shows a file that was misread, and is no category.
    words = {text: n for text, n in counts.items() if not looks_like_number(text.strip('"'))}
    if not words:
        return True
    # "36 months" and "60 months" are fair categories; many such values are measurements.
    measurements = sum(map(is_measurement, words))
    if measurements > _MANY_MEASUREMENTS:
        return len(words) - measurements <= STRAY_WORDS
    if len(words) > STRAY_WORDS or (len(counts) <= FEW_VALUES and _recur(words)):
        return False
    # One word, such as "unknown", may fill most of a column of numbers.
    return sum(words.values()) <= sum(counts.values()) / 2 or len(words) <= len(counts) / 10


def are_codes(counts: Mapping[str, int]) -> bool:
    """Tell whether texts are digits that someone chose to keep as text, as postcodes are."""
    # As categories, values that hardly recur could teach nothing.
    signs = (_recur, _are_padded, _recur_far_apart)
    return all(map(str.isdecimal, counts)) and any(shows(counts) for shows in signs)


def are_padded_codes(counts: Mapping[str, int]) -> bool:
    """Tell whether digits are codes even in a file where every cell is text."""
    return all(map(str.isdecimal, counts)) and _recur(counts) and _are_padded(counts)


def _recur(counts: Mapping[str, int]) -> bool:
    return sum(counts.values()) >= _RECURRENCES * len(counts)


def _recur_far_apart(counts: Mapping[str, int]) -> bool:
    """Tell ids with a long tail from quantities, which recur only if round or close together."""
    values = sorted(
        int(t[-18:]) for t, n in counts.items() if n >= _RECURRENCES and t[-1] not in "05"
    )
    gaps = [later - earlier for earlier, later in pairwise(values)]
    return len(values) >= _MANY_IDS and median(gaps) > _WIDE_GAP


def _are_padded(counts: Mapping[str, int]) -> bool:
    return any(len(text) > 1 and text[0] == "0" for text in counts)

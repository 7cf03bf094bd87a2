"""The library's advice in the command's words: it names arguments, and the user has flags."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from daskmlp.estimators.settings import ClassifierSettings, RegressorSettings
from daskmlp.training.settings import declared

_VALUE = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\w+)"""
_SETTINGS = "|".join(
    field.name for kind in (ClassifierSettings, RegressorSettings) for field, _ in declared(kind)
)
# As in CSVOptions.decimal, CSVOptions(decimal=','), overwrite=True and "the setting daskmlp.x".
_ARGUMENT = re.compile(
    rf"CSVOptions\((\w+)={_VALUE}\)"
    rf"|\b(device|ignore|overwrite|preprocess|probabilities)={_VALUE}"
    r"|CSVOptions\.(\w+)()|the setting daskmlp\.([\w-]+)()"
    rf"|(?:^|(?<=[:;] ))({_SETTINGS})()(?= must be| was )"
)
_PHRASES = {
    "Use MLPClassifier for labels.": "Use --task classification for labels.",
    ", or a function written with jax.numpy": "",
    " or None, not ": ", not ",
}


def flag(name: str) -> str:
    """Return the flag for an argument's name."""
    return f"--{name.replace('_', '-')}"


def with_flags(message: str) -> str:
    """Return a message with a flag in place of each argument that it names."""

    def reword(match: re.Match[str]) -> str:
        name, value = (group for group in match.groups() if group is not None)
        if name in ("device", "encoding"):  # Their values never need a shell's quotes.
            value = value.strip("'")
        if value == "False":
            return flag(f"no_{name}")
        return flag(name) if value in ("", "True") else f"{flag(name)} {value}"

    for phrase, reworded in _PHRASES.items():
        message = message.replace(phrase, reworded)
    return _ARGUMENT.sub(reword, message)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return with_flags(super().format(record))


@contextmanager
def warnings_with_flags() -> Iterator[None]:
    """Print the library's warnings, reworded."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    handler.setFormatter(_Formatter())
    logging.getLogger("daskmlp").addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger("daskmlp").removeHandler(handler)

"""Errors as one message and an exit code that says whether to try again."""

import io
import sys
import traceback

import click

from daskmlp.cli.wording import warnings_with_flags, with_flags
from daskmlp.execution.signals import sigterm_as_ctrl_c

RETRY, BAD_INPUT, INTERRUPTED = 1, 2, 130

# The same command would meet these again. Divergence is a FloatingPointError.
_PERMANENT = (
    ValueError,
    TypeError,
    FloatingPointError,
    ImportError,
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)


class Commands(click.Group):
    """A group that reports expected failures plainly. Any other error keeps its traceback."""

    def invoke(self, ctx: click.Context) -> object:
        """Run a command, with SIGTERM acting as Ctrl-C does."""
        if isinstance(sys.stdout, io.TextIOWrapper):  # Not every console has every character.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with sigterm_as_ctrl_c(), warnings_with_flags():
                return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(INTERRUPTED)
        except (*_PERMANENT, OSError) as error:
            if ctx.params["debug"]:
                traceback.print_exc()
            click.echo(f"Error: {with_flags(str(error))}", err=True)
            sys.exit(BAD_INPUT if isinstance(error, _PERMANENT) else RETRY)

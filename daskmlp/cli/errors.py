"""Errors as one message and an exit code that says whether to try again."""

import signal
import sys
import traceback
from typing import Any

import click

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

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, with SIGTERM acting as Ctrl-C does."""
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(INTERRUPTED)
        except (*_PERMANENT, OSError) as error:
            if ctx.params["debug"]:
                traceback.print_exc()
            click.echo(f"Error: {error}", err=True)
            sys.exit(BAD_INPUT if isinstance(error, _PERMANENT) else RETRY)
        finally:
            signal.signal(signal.SIGTERM, before)

"""The ``daskmlp`` command: arguments in, reports out.

Nothing heavy is imported until a command runs, so ``--help`` is quick.
"""

import click

from daskmlp import __version__
from daskmlp.cli.commands import evaluate, ingest, inspect, predict
from daskmlp.cli.errors import Commands
from daskmlp.cli.train import train


@click.group(
    cls=Commands,
    commands=[train, predict, evaluate, ingest, inspect],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
@click.option("--debug", is_flag=True, help="Show where an error came from.")
def main(debug: bool) -> None:
    """Train multilayer perceptrons on data larger than memory, with Dask.

    DATA is Zarr, Parquet, Delta or CSV: a file, folder, glob or URL.

    Exit codes: 0, done; 2, bad input, which would fail again; 1, a failure that is worth
    retrying; 130, interrupted.
    """

"""The command's flags, in groups. A group reaches a command as one dictionary."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click
from click import Choice, option


class OrAuto(click.ParamType):
    """A value of some type, or the word "auto"."""

    def __init__(self, kind: click.ParamType) -> None:
        self.kind = kind
        self.name = f"{kind.name}|auto"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        """Parse one value."""
        return value if value == "auto" else self.kind.convert(value, param, ctx)


class Sizes(click.ParamType):
    """Whole numbers with commas between them; possibly none."""

    name = "n,n,..."

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[int, ...]:
        """Parse one list."""
        return tuple(click.INT.convert(part, param, ctx) for part in value.split(",") if part)


COUNT, NUMBER, SWITCH = OrAuto(click.INT), OrAuto(click.FLOAT), OrAuto(click.BOOL)


def group(name: str, *options: Callable) -> Callable[[Callable], Callable]:
    """Make a decorator that adds flags, and passes those that were given as ``name={...}``.

    Defaults stay with the library, so they are written once.
    """

    def decorate(command: Callable) -> Callable:
        @wraps(command)
        def wrapper(**values: Any) -> Any:
            taken = {key: values.pop(key) for key in own}
            given = {
                key: value for key, value in taken.items() if value is not None and value != ()
            }
            # No hidden layer is a choice, unlike a repeatable flag that was never given.
            if taken.get("hidden_layer_sizes") == ():
                given["hidden_layer_sizes"] = ()
            return command(**values, **{name: given})

        earlier = len(getattr(wrapper, "__click_params__", ()))
        for add in reversed(options):
            add(wrapper)
        own = [parameter.name for parameter in vars(wrapper)["__click_params__"][earlier:]]
        return wrapper

    return decorate


def _columns(*declarations: str, help: str) -> Callable:
    return option(*declarations, multiple=True, metavar="COLUMN", help=f"{help} Repeatable.")


_TARGET = _columns("--target", help="What to predict; in a Zarr group, y by default.")
_WEIGHT = option("--weight", metavar="COLUMN", help="Each row's weight.")
_FEATURES = _columns("--feature", "features", help="Use only these; in a Zarr group, X by default.")
_IGNORE = _columns("--ignore", help="A column that is not a feature.")
_IDS = _columns("--id", "ids", help="A column to copy into the output.")

training_columns = group("columns", _TARGET, _WEIGHT, _FEATURES, _IGNORE)
scoring_columns = group("columns", _TARGET, _WEIGHT, _FEATURES)
prediction_columns = group("columns", _IDS, _FEATURES)

csv_format = group(
    "csv",
    option("--separator", help="CSV: one character, 'tab' or 'space'. Detected by default."),
    option("--decimal", type=Choice([".", ","]), help="CSV: the decimal mark."),
    option("--header/--no-header", default=None, help="CSV: whether a row of names comes first."),
    option("--skip-rows", type=int, help="CSV: lines above the table."),
    option("--encoding", help="CSV: the text encoding, if not UTF-8."),
    option("--date-format", help="CSV: a pattern such as %d/%m/%Y."),
    option("--missing", multiple=True, help="CSV: one more spelling of 'no value'. Repeatable."),
    _columns("--text", help="Read it as text, even if it looks like numbers."),
)

where = group(
    "cluster",
    option("--workers", type=click.IntRange(1), help="Start this many local worker processes."),
    option(
        "--scheduler", metavar="ADDRESS", help="A Dask scheduler; or set DASK_SCHEDULER_ADDRESS."
    ),
    option(
        "--memory-limit", metavar="SIZE", help="For each local worker, or for this process: 4GB."
    ),
    option("--expected-workers", type=click.IntRange(1), help="Plan for a cluster of this size."),
    option(
        "--worker-timeout", type=float, metavar="SECONDS", help="Fail after so long with no worker."
    ),
)

device = option("--device", type=Choice(["auto", "cpu", "gpu"]), default="auto", show_default=True)

model_settings = group(
    "settings",
    option("--hidden-layer-sizes", type=Sizes(), help="256,256 by default."),
    option("--activation", help="relu by default."),
    option("--embeddings", type=SWITCH, help="Periodic features for numeric columns."),
    option("--loss", help="Regression: squared_error, absolute_error, huber, quantile or poisson."),
    option("--quantile", type=float, help="For the quantile loss."),
    option("--class-weight", type=Choice(["balanced"]), help="Weigh rare classes up."),
    option("--max-epochs", type=COUNT, help="Passes over the rows."),
    option("--batch-size", type=COUNT, help="Rows in one replica's step."),
    option("--learning-rate-init", "--learning-rate", type=NUMBER, help="The peak rate."),
    option("--weight-decay", type=NUMBER, help="AdamW's pull towards small weights."),
    option("--dropout", type=NUMBER, help="The share of hidden units dropped in a step."),
    option("--replicas", type=COUNT, help="Copies of the network that train at once."),
    option("--local-iterations", type=COUNT, help="Local steps in a global iteration."),
    option("--outer-momentum", type=NUMBER, help="Momentum across global iterations."),
    option("--preprocess/--no-preprocess", default=None, help="Scale, fill in and encode."),
    option("--shuffle", type=SWITCH, help="Shuffle rows between partitions."),
    option("--early-stopping/--no-early-stopping", default=None, help="Keep the best weights."),
    option("--validation-fraction", type=NUMBER, help="The share of rows to hold out."),
    option("--n-iter-no-change", type=int, help="Validation checks that may pass with no gain."),
    option("--tol", type=float, help="The least gain that counts."),
    option("--random-state", "--seed", type=int, help="Fixes every random choice."),
    device,
    option("--time-limit", type=float, metavar="SECONDS", help="Stop training after so long."),
    option("--checkpoint", metavar="FOLDER", help="Write checkpoints here, and resume from here."),
    option("--checkpoint-interval", type=float, metavar="SECONDS", help="30 by default."),
)

overwrite = option("--overwrite", is_flag=True, help="Replace the output if it exists.")
as_json = option("--json", "as_json", is_flag=True, help="Print JSON.")

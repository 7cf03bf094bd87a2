"""The command's flags, in groups. A group reaches a command as one dictionary."""

from collections.abc import Callable
from dataclasses import Field
from functools import wraps

import click
from click import Choice, Context, Parameter, option

from daskmlp.cli.wording import flag
from daskmlp.estimators.settings import ClassifierSettings, RegressorSettings
from daskmlp.training.settings import Setting, declared


class OrAuto(click.ParamType):
    """A value of some type, or the word "auto"."""

    def __init__(self, kind: click.ParamType) -> None:
        self.kind = kind
        self.name = f"{kind.name}|auto"

    def convert(self, value: str, param: Parameter | None, ctx: Context | None) -> object:
        """Parse one value."""
        return value if value == "auto" else self.kind.convert(value, param, ctx)


class Sizes(click.ParamType):
    """Whole numbers with commas between them; possibly none."""

    name = "n,n,..."

    def convert(self, value: str, param: Parameter | None, ctx: Context | None) -> tuple[int, ...]:
        """Parse one list."""
        return tuple(click.INT(part, param, ctx) for part in value.split(",") if part)


def group(name: str, *options: Callable) -> Callable[[Callable], Callable]:
    """Make a decorator that adds flags, and passes those that were given as ``name={...}``.

    Defaults stay with the library, so they are written once.
    """

    def decorate(command: Callable) -> Callable:
        @wraps(command)
        def wrapper(**values: object) -> object:
            taken = {parameter: values.pop(parameter.name) for parameter in own}
            # A repeatable flag that was never given is empty.
            given = {p.name: v for p, v in taken.items() if (v if p.multiple else v is not None)}
            return command(**values, **{name: given})

        earlier = len(getattr(wrapper, "__click_params__", ()))
        for add in reversed(options):
            add(wrapper)
        own = vars(wrapper)["__click_params__"][earlier:]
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
    option(
        "--decimal",
        type=Choice([".", ","]),
        help="CSV: the decimal mark, where the cells leave doubt.",
    ),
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


def _setting_flag(field: Field, setting: Setting) -> Callable:
    """Make the flag of an estimator's setting, from its declaration."""
    names, values = [flag(name) for name in (field.name, *setting.aliases)], setting.values
    help = " ".join(setting.doc.replace("`", "").split()).partition(". ")[0].rstrip(".") + "."
    if values.flag is bool and not values.also:
        return option(f"{names[0]}/{flag(f'no_{field.name}')}", default=None, help=help)
    if field.default not in (None, "auto"):
        default = field.default if isinstance(field.default, tuple) else [field.default]
        help += f" {','.join(map(str, default))} by default."
    kind = Choice(values.flag) if isinstance(values.flag, tuple) else _TYPES[values.flag]
    return option(*names, type=OrAuto(kind) if "auto" in values.also else kind, help=help)


_TYPES: dict[type | None, click.ParamType] = {
    bool: click.BOOL,
    float: click.FLOAT,
    int: click.INT,
    str: click.STRING,
    tuple: Sizes(),
}
_SETTINGS = sorted(
    dict([*declared(ClassifierSettings), *declared(RegressorSettings)]).items(),
    key=lambda pair: not pair[1].decisive,
)
model_settings = group(
    "settings", *(_setting_flag(*pair) for pair in _SETTINGS if pair[1].values.flag)
)

overwrite = option("--overwrite", is_flag=True, help="Replace the output if it exists.")
as_json = option("--json", "as_json", is_flag=True, help="Print JSON.")

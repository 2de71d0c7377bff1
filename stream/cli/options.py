"""Options that commands share. Each is also a FLOWPRISM_* variable and a key in the settings file."""

import difflib
import functools
import io
import logging
import sys
import tomllib
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import click

from ..errors import FlowprismError
from ..settings import Reading, Windowing
from . import values

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def option(flag: str, *names: str, **traits: Any) -> Callable[[Command], Command]:
    variable = "FLOWPRISM_" + flag.removeprefix("--").replace("-", "_").upper()
    if isinstance(traits.get("type"), FunctionType):
        traits["type"] = values.Parsed(traits["type"])
    return click.option(
        flag, *names, envvar=variable, show_default=traits.pop("show_default", True), **traits
    )


def _load_settings(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    """Keys at the top apply to every command that has the option; a `[command]` table goes over them."""
    path = path or context.meta.get("config")
    if path is None:
        return
    context.meta["config"] = path
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FlowprismError(f"{path} is not valid TOML: {error}") from error
    root = context.find_root().command
    assert isinstance(root, click.Group)
    known = {
        name: {
            p.opts[0].removeprefix("--"): str(p.name) for p in command.params if isinstance(p, click.Option)
        }
        for name, command in root.commands.items()
    }
    sections = {name: settings.pop(name) for name in known if isinstance(settings.get(name), dict)}
    shared = _by_name(settings, {key: name for keys in known.values() for key, name in keys.items()}, path)
    own = {name: _by_name(section, known[name], path) for name, section in sections.items()}
    context.default_map = shared | own.get(str(context.command.name), {})


def _by_name(settings: dict[str, Any], known: dict[str, str], path: Path) -> dict[str, Any]:
    named = {}
    for key, value in settings.items():
        if (flag := key.replace("_", "-").lower()) not in known:
            near = difflib.get_close_matches(flag, known, 1)
            raise FlowprismError(
                f"{path}: there is no setting {key!r}" + (f"; did you mean {near[0]!r}?" if near else "")
            )
        named[known[flag]] = value
    return named


def _path(value: Any) -> Path:
    return Path(str(value)).expanduser()


def path_option(flag: str, *names: str, **traits: Any) -> Callable[[Command], Command]:
    return option(flag, *names, type=_path, metavar=traits.pop("metavar", "FILE"), **traits)


config = path_option(
    "--config", is_eager=True, expose_value=False, callback=_load_settings, help="Settings, as TOML."
)


def command(function: Callable[..., Any]) -> click.Command:
    """A command that takes --config and logs to standard error."""

    @functools.wraps(function)
    def logged(**arguments: Any) -> None:
        logging.basicConfig(format="%(message)s", level=logging.CRITICAL)
        logging.getLogger("flowprism").setLevel(logging.INFO)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the locale's encoding
        function(**arguments)

    made = click.command(logged)
    config(made)
    return made


def bundle(name: str, settings: Any, *options: Decorator, needs: str = "") -> Decorator:
    """Pass the options that are fields of the `settings` dataclass as one argument: None without `needs`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def bundled(**arguments: Any) -> Any:
            given = {field.name: arguments.pop(field.name, None) for field in fields(settings)}
            given = {key: value for key, value in given.items() if value is not None}
            made = settings(**given) if not needs or needs in given else None
            return function(**arguments, **{name: made})

        return functools.reduce(lambda wrapped, add: add(wrapped), reversed(options), bundled)  # type: ignore[arg-type,return-value]

    return decorate


files = click.argument("files", nargs=-1, required=True, metavar="FILE...")

_CLOCK = (
    option(
        "--timezone", type=values.timezone, default="UTC", metavar="ZONE", help="Of times that name no zone."
    ),
    option(
        "--date-order", type=click.Choice(["day-first", "month-first"]), help="For dates such as 01/02/2026."
    ),
)
clock = bundle("reading", Reading, *_CLOCK)
reading = bundle(
    "reading",
    Reading,
    *_CLOCK,
    option(
        "--columns", type=values.mapping, metavar="FIELD=COLUMN,...", help="Where the input keeps each field."
    ),
    option(
        "--units",
        type=values.mapping,
        metavar="FIELD=UNIT,...",
        help="Of times and durations: s, ms, us or ns.",
    ),
    option(
        "--labels",
        type=values.mapping,
        metavar="LABEL=MEANING,...",
        help="Meanings: attack, benign, unlabelled.",
    ),
    option(
        "--site-field",
        metavar="COLUMN",
        help="The column that names a flow's site. Each site is its own graph.",
    ),
    option(
        "--sampling",
        type=click.Choice(["auto", "all", "none"]),
        default="auto",
        help="Which sampling rates multiply the counters: those of sFlow and NetFlow v5, "
        "announced ones too, or none.",
    ),
    option(
        "--sampling-rates",
        type=values.mapping,
        metavar="EXPORTER=N,...",
        help="Rates to use in place of the records' own. * is any other exporter.",
    ),
    option(
        "--suricata-events",
        type=click.Choice(["flow", "netflow"]),
        help="Which to read.  [default: flow, or netflow in a file without those]",
    ),
)

window = option(
    "--window",
    type=values.duration,
    metavar="DURATION",
    help="Length of a window.  [default: the model's, or 60s]",
)
step = option(
    "--step",
    type=values.duration,
    metavar="DURATION",
    help="Time between window starts.  [default: the model's, or the length]",
)
window_records = option(
    "--window-records",
    type=click.IntRange(1, 2_000_000),
    metavar="N",
    help="Records in a window, for input without dates.  [default: the model's, or 10000]",
)
silence = option(
    "--silence",
    type=values.duration,
    metavar="DURATION",
    help="How long an exporter or a device may send nothing.  [default: 5m]",
)
local_nets = option(
    "--local-nets",
    type=values.networks,
    metavar="PREFIX,...",
    help="Your own hosts, whose history outlasts any flood.  [default: private ranges]",
)
topology = option(
    "--topology", type=values.topology, metavar="FILE", help="Optical fibres, as CSV with the header from,to."
)
_limits = option(
    "--limits",
    type=values.limits,
    metavar="NAME=N,...",
    help="Past these, optical drift is a fault.  [default: in_power=-32,osnr=12,ber=0.01,q=6,drift=6]",
)
_rebase = option(
    "--rebase-after",
    type=values.duration,
    metavar="DURATION",
    help="Take an optical change that has lasted so long for the new normal.  [default: never]",
)


def optical(function: Command) -> Command:
    return topology(_limits(_rebase(function)))


model = path_option(
    "--model", help="A model file from `flowprism train`.  [default: the stored one, or the starter]"
)
device = option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="Where the model runs."
)
seed = option(
    "--seed",
    type=click.IntRange(0, 2**32),
    default=0,
    metavar="N",
    help="The same seed gives the same result.",
)
epochs = option(
    "--epochs",
    type=click.IntRange(1),
    default=60,
    metavar="N",
    help="At most; training stops when it stops improving.",
)
form = option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "ocsf", "csv"], case_sensitive=False),
    help="ocsf is Detection Findings, one to a line.  [default: a table on a terminal, else JSON lines]",
)


def for_model(reading: Reading, model: Path | bytes | None) -> Reading:
    """A model says which input it takes. Without one, that may be flows or a known table."""
    from ...model.card import read_card

    return (
        replace(reading, extras=tuple(read_card(model).columns)) if model else replace(reading, tables=True)
    )


def windowing(model: Path | bytes | None, **given: Any) -> Windowing:
    """The window settings that were given, and for the rest the model's."""
    settings = {key: value for key, value in given.items() if value is not None}
    trained: dict[str, Any] = {}
    if model:
        from ...model.card import read_card

        card = read_card(model)
        trained = {"window": card.window, "step": card.step, "window_records": card.window_records}
        if settings.get("window", card.window) != card.window:
            raise FlowprismError(
                f"model {card.name} was trained on windows of {card.window:g}s, and would misjudge those of "
                f"{settings['window']:g}s; leave the window out, or train with that window"
            )
    elif "window" in settings:
        trained = {"step": settings["window"]}
    return Windowing(**trained | settings)

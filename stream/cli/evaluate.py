"""The command that compares the default detector with baselines."""

import json
import logging
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from ..errors import FlowprismError
from ..evaluation.plan import ALL_BASELINES, Plan
from ..settings import Reading
from . import options, values

log = logging.getLogger(__name__)


def _baselines(value: Any) -> tuple[str, ...]:
    names = tuple(word.lower() for word in values.words(value))
    if unknown := set(names) - {*ALL_BASELINES, "all", "none"}:
        raise ValueError(f"{min(unknown)!r} is not all, none, or one of {', '.join(ALL_BASELINES)}")
    return tuple(name for name in ALL_BASELINES if name in names or "all" in names)


def _levels(value: Any) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(word.lower() for word in values.words(value)))
    if not names or set(names) - set(Plan.levels):
        raise ValueError(f"{value!r} is not node, flow or node,flow")
    return names


@options.command
@options.files
@options.option(
    "--test", multiple=True, metavar="FILE", help="Test on this file, and train on all of the others."
)
@options.bundle(
    "plan",
    Plan,
    options.option(
        "--split",
        type=click.Choice(["time", "random"]),
        default="time",
        help="50/15/35 by time, or 60/10/30 at random as papers do.",
    ),
    options.option(
        "--baselines",
        type=_baselines,
        default=",".join(Plan.baselines),
        metavar="NAME,...",
        help=f"all, none, or some of {', '.join(ALL_BASELINES)}.",
    ),
    options.option(
        "--levels", type=_levels, default="node,flow", metavar="LEVEL,...", help="What is scored."
    ),
    options.option(
        "--label-share",
        type=values.share,
        default="100%",
        metavar="SHARE",
        help="Of the labels outside the test part that may be used.",
    ),
    options.option(
        "--seeds", type=click.IntRange(1, 100), default=3, metavar="N", help="Runs of each model."
    ),
    options.seed,
    options.epochs,
)
@options.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.path_option("--plots", metavar="DIR", help="Also draw the results, as PNG files in this folder.")
@options.window
@options.step
@options.window_records
@options.local_nets
@options.optical
@options.device
@options.reading
def evaluate(
    files: tuple[str, ...],
    test: tuple[str, ...],
    plan: Plan,
    as_json: bool,
    plots: Path | None,
    device: str,
    reading: Reading,
    **window: Any,
) -> None:
    """Train and score the detector beside baselines, on labelled files."""
    windowing = options.windowing(None, **window)
    if windowing.step != windowing.window and not test:
        raise FlowprismError("overlapping windows would put a flow on both sides of the split; give --test")
    if both := {Path(name).resolve() for name in files} & {Path(name).resolve() for name in test}:
        raise FlowprismError(f"{min(both)} is both trained on and tested on")
    if plots:
        if not find_spec("matplotlib"):
            raise FlowprismError("--plots needs matplotlib: pip install matplotlib")
        plots.mkdir(parents=True, exist_ok=True)
    from ...model.blend import choose_device
    from ..evaluation import run, tables
    from ..evaluation.data import Dataset

    where = choose_device(device)
    results = run.evaluate(Dataset(files, test, reading, windowing), plan, where)
    summaries = [result.summary() for result in results]
    if as_json:
        click.echo(json.dumps({**asdict(plan), "window": windowing.window, "results": summaries}))
    else:
        click.echo("\n".join(tables.lines(summaries)).rstrip())
    if plots:
        from ..evaluation.plots import plot

        log.info("Drew %s.", " and ".join(map(str, plot(results, plots))))

"""The commands that work on files: inspect, train and detect."""

import logging
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from ..errors import FlowprismError
from ..settings import Reading, Windowing
from . import options

log = logging.getLogger(__name__)


@options.command
@options.files
@options.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.reading
def inspect(files: tuple[str, ...], as_json: bool, reading: Reading) -> None:
    """Say what is read in flow files. `-` is standard input."""
    import json

    from ..readers.summary import summarise

    summary = summarise(files, reading)
    if as_json:
        click.echo(json.dumps(summary))
        return
    summary["skipped"] = ", ".join(f"{count:,} {why}" for why, count in summary["skipped"].items()) or 0
    summary["labels"] = ", ".join(f"{count:,} {name}" for name, count in summary["labels"].items() if count)
    summary["ignored"] = ", ".join(map(repr, summary["ignored"][:8])) + ", ..." * (
        len(summary["ignored"]) > 8
    )
    columns = summary.pop("columns")
    for name, value in summary.items():
        click.echo(
            f"{name.replace('_', ' '):<13}{f'{value:,}' if isinstance(value, int) else value or 'none'}"
        )
    click.echo("fields")
    for field, column in columns.items():
        click.echo(f"  {field:<17}{f'column {column}' if column.isdigit() else repr(column)}")


@options.command
@options.files
@options.path_option("--out", required=True, help="The model file to write.")
@options.window
@options.step
@options.window_records
@options.option(
    "--seed",
    type=click.IntRange(0, 2**32),
    default=0,
    metavar="N",
    help="The same seed gives the same model.",
)
@options.option(
    "--epochs",
    type=click.IntRange(1),
    default=60,
    metavar="N",
    help="At most; training stops when it stops improving.",
)
@options.option(
    "--cutoff",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="A fixed pseudo-type cutoff.  [default: adapted to each window]",
)
@options.local_nets
@options.device
@options.reading
def train(
    files: tuple[str, ...],
    out: Path,
    seed: int,
    epochs: int,
    cutoff: float | None,
    device: str,
    reading: Reading,
    **window: Any,
) -> None:
    """Train a model on labelled flow files."""
    _check_output(out, files)
    train_model(files, out, reading, options.windowing(None, **window), device, seed, epochs, cutoff)


def train_model(
    files: tuple[str, ...],
    out: Path,
    reading: Reading,
    windowing: Windowing,
    device: str,
    seed: int,
    epochs: int = 60,
    cutoff: float | None = None,
) -> None:
    from ...model.network import Architecture
    from ...model.training import Epoch, Recipe
    from ..learning import fit, training_windows
    from ..offline import graphs_of, ordered_flows
    from ..readers.tally import Tally

    tally = Tally()
    windows = training_windows(graphs_of(ordered_flows(files, reading, windowing, tally), windowing))
    log.info("Read %s, in %s windows of %gs.", tally, f"{len(windows):,}", windowing.window)
    live = sys.stderr.isatty()

    def progress(epoch: Epoch) -> None:
        line = f"Epoch {epoch.number:>3}: loss {epoch.loss:.4f}, "
        line += f"validation average precision {epoch.average_precision:.4f}"
        click.echo("\r" * live + line, err=True, nl=not live)

    architecture = Architecture() if cutoff is None else Architecture(cutoff=cutoff, adaptive=False)
    card, report = fit(windows, windowing, Recipe(architecture, seed, epochs), out, device, progress)
    log.info(
        "\n" * live + "Kept epoch %d of %d, from %s attacking and %s benign host-windows.",
        *(report.best_epoch, report.epochs, f"{report.attackers:,}", f"{report.benign:,}"),
    )
    log.info(
        "Validated on %s: average precision %.3f, F1 %.3f at the threshold %.3f.",
        *(report.validated_on, report.average_precision, report.f1, card.threshold),
    )
    log.info("Wrote model %s to %s.", card.name, out)


@options.command
@options.files
@options.model
@options.path_option("--scores", help="Also write every host's score in every window, as CSV.")
@options.form
@options.window
@options.step
@options.window_records
@options.silence
@options.local_nets
@options.device
@options.reading
def detect(
    files: tuple[str, ...],
    model: Path | None,
    scores: Path | None,
    form: str | None,
    device: str,
    reading: Reading,
    **window: Any,
) -> None:
    """Find attacking hosts in flow files. `-` is standard input."""
    if model is None:
        raise FlowprismError(options.NO_MODEL)
    windowing = options.windowing(model, **window)
    if scores:
        _check_output(scores, (*files, str(model)))
    from ..alerts.output import AlertWriter
    from ..detection import detect as alerts_in
    from ..readers.tally import Tally

    tally, writer = Tally(), AlertWriter(form)
    # Opened on the first write, so that a refused input leaves an earlier file as it was.
    with click.open_file(scores, "wb", lazy=True) if scores else nullcontext() as file:
        for alerts in alerts_in(files, model, reading, windowing, tally, file, device):
            writer.write(alerts)
    log.info("Scored %s: %s incidents, %s alerts.", tally, f"{writer.incidents:,}", f"{writer.alerts:,}")


def _check_output(path: Path, inputs: tuple[str, ...]) -> None:
    """Find out before the work, not after it."""
    if path.is_dir() or not path.parent.is_dir():
        raise FlowprismError(
            f"cannot write {path}: " + ("it is a folder" if path.is_dir() else "its folder does not exist")
        )
    if path.exists() and any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise FlowprismError(f"{path} is also an input, and would be overwritten")

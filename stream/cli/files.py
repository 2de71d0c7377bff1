"""The commands that work on files: inspect, train and detect."""

import logging
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ...model.card import read_card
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

    summary = summarise(files, options.for_model(reading, None))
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
@options.seed
@options.epochs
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
    """Train a model on labelled flows, or on a labelled table without addresses."""
    check_output(out, files)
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
    from ...model import file
    from ...model.blend import choose_device
    from ...model.fitting import Epoch, Recipe
    from ...model.network import Architecture
    from ..examples import lessons_of
    from ..learning import fit
    from ..offline import graphs_of, ordered_flows
    from ..readers.tally import Tally

    tally, where = Tally(), choose_device(device)
    ordered = ordered_flows(files, options.for_model(reading, None), windowing, tally)
    lessons = lessons_of(graphs_of(ordered, windowing), seed)
    log.info("Read %s, in %s windows.", tally, f"{len(lessons.nodes):,}")
    live = sys.stderr.isatty()

    def progress(level: str, epoch: Epoch) -> None:
        line = f"Epoch {epoch.number:>3} on {level}: loss {epoch.loss:.4f}, "
        line += f"validation average precision {epoch.average_precision:.4f}"
        click.echo("\r" * live + line, err=True, nl=not live)

    architecture = Architecture() if cutoff is None else Architecture(cutoff=cutoff, adaptive=False)
    detector, reports = fit(lessons, windowing, Recipe(architecture, seed, epochs), where, progress)
    card = file.save(detector, out)
    click.echo(err=True, nl=live)
    for level, report in reports.items():
        log.info(
            "%s: kept epoch %d of %d, from %s attack and %s benign examples.",
            *(level.title(), report.best_epoch, report.epochs, f"{report.attacks:,}", f"{report.benign:,}"),
        )
        log.info(
            "  Validated on %s: average precision %.3f, F1 %.3f at the threshold %.3f.",
            *(report.validated_on, report.average_precision, report.f1),
            card.flow_threshold if level == "flows" else card.threshold,
        )
    log.info("Wrote model %s to %s.", card.name, out)


@options.command
@options.files
@options.model
@options.path_option("--scores", help="Also write every host's score in every window, as CSV.")
@options.path_option("--flow-scores", help="Also write every flow's score, as CSV.")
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
    flow_scores: Path | None,
    form: str | None,
    device: str,
    reading: Reading,
    **window: Any,
) -> None:
    """Find attacking hosts in flow files. `-` is standard input."""
    if model is None:
        raise FlowprismError(options.NO_MODEL)
    windowing = options.windowing(model, **window)
    reading = options.for_model(reading, model)
    for output in filter(None, (scores, flow_scores)):
        check_output(output, (*files, str(model)))
    if flow_scores and not read_card(model).flow_features:
        raise FlowprismError(f"{model} has no flow model; train one on labelled flows with addresses")
    if scores and flow_scores and scores.resolve() == flow_scores.resolve():
        raise FlowprismError("--scores and --flow-scores name the same file")
    from ..alerts.output import AlertWriter
    from ..detection import detect as alerts_in
    from ..readers.tally import Tally

    tally, writer = Tally(), AlertWriter(form)
    # Opened on the first write, so that a refused input leaves an earlier file as it was.
    with ExitStack() as opened:
        nodes, flows = (
            opened.enter_context(click.open_file(path, "wb", lazy=True)) if path else None
            for path in (scores, flow_scores)
        )
        for alerts in alerts_in(files, model, reading, windowing, tally, nodes, device, flows):
            writer.write(alerts)
    log.info("Scored %s: %s incidents, %s alerts.", tally, f"{writer.incidents:,}", f"{writer.alerts:,}")


def check_output(path: Path, inputs: tuple[str, ...]) -> None:
    """Find out before the work, not after it."""
    if path.is_dir() or not path.parent.is_dir():
        raise FlowprismError(
            f"cannot write {path}: " + ("it is a folder" if path.is_dir() else "its folder does not exist")
        )
    if path.exists() and any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise FlowprismError(f"{path} is also an input, and would be overwritten")

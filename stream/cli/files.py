"""The commands that work on files: inspect and detect."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ...model.card import read_card
from ..errors import FlowprismError
from ..plurals import counted
from ..settings import STARTER, Reading
from . import options, places

log = logging.getLogger(__name__)


@options.command
@options.files
@options.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.topology
@options.reading
def inspect(
    files: tuple[str, ...], as_json: bool, topology: tuple[tuple[str, str], ...] | None, reading: Reading
) -> None:
    """Say what is read in flow files. `-` is standard input."""
    import json

    from ..readers.summary import summarise

    summary = summarise(files, options.for_model(reading, None), topology or ())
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
            f"{name.replace('_', ' '):<16}{f'{value:,}' if isinstance(value, int) else value or 'none'}"
        )
    click.echo("fields")
    for field, column in columns.items():
        click.echo(f"  {field:<17}{f'column {column}' if column.isdigit() else repr(column)}")


@options.command
@options.files
@options.model
@places.store
@options.path_option("--scores", help="Also write every host's score in every window, as CSV.")
@options.path_option("--flow-scores", help="Also write every flow's score, as CSV.")
@options.path_option("--report", help="Also write the incidents and their evidence as one HTML file.")
@options.form
@options.window
@options.step
@options.window_records
@options.silence
@options.optical
@options.local_nets
@options.device
@options.reading
def detect(
    files: tuple[str, ...],
    model: Path | None,
    store: Path | None,
    scores: Path | None,
    flow_scores: Path | None,
    report: Path | None,
    form: str | None,
    device: str,
    reading: Reading,
    **window: Any,
) -> None:
    """Find attacking hosts in flow files, and faults in optical telemetry. `-` is standard input."""
    from ..alerts.output import AlertWriter
    from ..detection import Outputs
    from ..detection import detect as alerts_in
    from ..feedback.store import LocalStore
    from ..feedback.versions import Versions, register
    from ..readers.tally import Tally

    kept = LocalStore(store, create=True) if store else None
    stored = Versions(kept.read("models")).used if kept else []
    used = model or (stored[-1].content if stored else STARTER)
    windowing, reading = options.windowing(used, **window), options.for_model(reading, used)
    written = [path for path in (scores, flow_scores, report) if path]
    for output in written:
        check_output(output, (*files, str(model or STARTER)))
    if flow_scores and not read_card(used).flow_features:
        raise FlowprismError("the model has no flow model; train one on labelled flows with addresses")
    if len({path.resolve() for path in written}) < len(written):
        raise FlowprismError("two of --scores, --flow-scores and --report name the same file")
    if kept:
        register(kept, model)

    gathered = None
    if report:
        from ..console.report import Report

        gathered = Report()
    tally, writer = Tally(), AlertWriter(form)
    with ExitStack() as opened:
        # Opened on the first write, so that a refused input leaves an earlier file as it was.
        nodes, flows = (
            opened.enter_context(click.open_file(path, "wb", lazy=True)) if path else None
            for path in (scores, flow_scores)
        )
        outputs = Outputs(nodes, flows, kept, gathered)
        for alerts in alerts_in(files, used, reading, windowing, tally, outputs, device):
            writer.write(alerts)
    if report and gathered:
        gathered.write(report)
    log.info(
        "Scored %s: %s, %s.", tally, counted(writer.incidents, "incident"), counted(writer.alerts, "alert")
    )


def check_output(path: Path, inputs: tuple[str, ...]) -> None:
    """Find out before the work, not after it."""
    if path.is_dir() or not path.parent.is_dir():
        raise FlowprismError(
            f"cannot write {path}: " + ("it is a folder" if path.is_dir() else "its folder does not exist")
        )
    if path.exists() and any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise FlowprismError(f"{path} is also an input, and would be overwritten")

"""The demo: detect with the starter model, judge its alerts, retrain, detect again, and report."""

import logging
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import FlowprismError
from ..settings import Reading, Windowing
from . import options
from .models import retrain_on

if TYPE_CHECKING:
    from ..alerts.alert import Alert
    from ..demo.mesh import Mesh
    from ..demo.traffic import Traffic
    from ..detection import Outputs

log = logging.getLogger(__name__)


@options.command
@options.path_option(
    "--out",
    default="flowprism-demo",
    metavar="DIR",
    help="For the generated files, the store and the report.",
)
@options.seed
@options.device
def demo(out: Path, seed: int, device: str) -> None:
    """Run the whole loop on generated traffic, with no broker and no download."""
    from ..alerts.output import AlertWriter
    from ..console.report import Report
    from ..demo.mesh import Mesh
    from ..demo.traffic import Traffic
    from ..detection import Outputs
    from ..feedback.store import LocalStore
    from ..feedback.verdicts import to_message
    from ..feedback.versions import Versions, register

    # A second run starts from the starter model too, and leaves the first one's store as it is.
    place = next(
        (out / f"store{n or ''}" for n in range(1000) if not (out / f"store{n or ''}").exists()),
        None,
    )
    if place is None:
        raise FlowprismError(f"{out} is full of earlier stores; give another --out")
    store = LocalStore(place, create=True)
    register(store, None)
    report = Report()
    outputs = Outputs(store=store, report=report)
    past, today = (
        Traffic(2 * seed + day, look_alike="discovery", start=Traffic.start + 86_400 * day) for day in (0, 1)
    )

    log.info("1. Day one: half an hour of generated traffic, the starter model, and no labels.\n")
    opened = [a for a in _detect(past.write(out / "demo-past.jsonl"), outputs, device) if a.status == "open"]
    AlertWriter("table").write(opened)
    _summarise(past, opened)

    log.info("\n2. An analyst would now judge these. Here the generator does, and the model is retrained.\n")
    verdicts = {alert.incident: "attack" if alert.node in past.named else "benign" for alert in opened}
    store.append("feedback", [to_message(id=key, verdict=verdict) for key, verdict in verdicts.items()])
    retrain_on(store, seed, device)

    log.info("\n3. The next day: other hosts run the inventory agent, and there are new attacks.")
    _summarise(today, _detect(today.write(out / "demo-today.jsonl"), outputs, device))

    log.info("\n4. Half an hour of telemetry from a generated optical mesh, with four faults.\n")
    _optical(Mesh(seed), out, outputs, device)
    (out / "demo.safetensors").write_bytes(Versions(store.read("models")).current.content)

    report.write(out / "demo-report.html")
    # Run from a clone's own environment, the command may not be on the path.
    program = "flowprism" if shutil.which("flowprism") or sys.argv[0].endswith(".py") else sys.argv[0]
    log.info("\n5. All these incidents, with their evidence, are in %s", out / "demo-report.html")
    log.info("To look at them in the console, and judge the second day's:\n")
    click.echo("  " + shlex.join([program, "console", "--store", str(place)]))


def _detect(
    path: Path, outputs: "Outputs", device: str, topology: Sequence[tuple[str, str]] = ()
) -> list["Alert"]:
    from ..detection import detect
    from ..feedback.versions import Versions
    from ..readers.tally import Tally

    assert outputs.store
    model, files = Versions(outputs.store.read("models")).current.content, [str(path)]
    found = detect(files, model, Reading(), Windowing(topology=topology), Tally(), outputs, device)
    return [alert for alerts in found for alert in alerts]


def _optical(mesh: "Mesh", folder: Path, outputs: "Outputs", device: str) -> None:
    from ..alerts.output import AlertWriter

    mesh.write(folder / "demo-optical.csv", folder / "demo-fibres.csv")
    opened = [
        a for a in _detect(folder / "demo-optical.csv", outputs, device, mesh.topology) if a.status == "open"
    ]
    AlertWriter("table").write(opened)
    click.echo("\nPlanted in the generated mesh, on the span before:")
    for fault in mesh.faults:
        name = mesh.devices[fault.device].name
        click.echo(f"  {fault.kind:<17}{name:<17}{'found' if name in {a.node for a in opened} else 'MISSED'}")


def _summarise(traffic: "Traffic", alerts: list["Alert"]) -> None:
    named = {alert.node for alert in alerts}
    click.echo("\nPlanted in the generated traffic:")
    for host, kind in traffic.named.items():
        click.echo(f"  {kind:<17}{host:<17}{'found' if host in named else 'MISSED'}")
    alike = set(traffic.look_alikes.values())
    click.echo(f"Harmless inventory agents named: {len(named & alike)} of {len(alike)}")
    click.echo(f"Other hosts named: {len(named - set(traffic.named) - alike)}")

"""The demo: generate, train, detect, and compare the result with what was planted."""

import logging
import tempfile
from contextlib import nullcontext
from pathlib import Path

import click

from ..settings import Reading, Windowing
from . import options
from .files import train_model

log = logging.getLogger(__name__)


@options.command
@options.path_option("--out", metavar="DIR", help="Keep the generated files and the model in this folder.")
@options.seed
@options.device
def demo(out: Path | None, seed: int, device: str) -> None:
    """Run the whole loop on generated traffic, with no broker and no download."""
    from ..addresses import to_text
    from ..alerts.output import AlertWriter
    from ..demo.traffic import Traffic
    from ..detection import detect
    from ..readers.tally import Tally

    with nullcontext(out) if out else tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.mkdir(parents=True, exist_ok=True)
        past, today, model = (
            folder / name for name in ("demo-past.jsonl", "demo-today.jsonl", "demo.safetensors")
        )
        log.info("1. Generating two hours of labelled traffic, and training on it.")
        Traffic(2 * seed, minutes=120, attack_count=72).write(past)
        train_model((str(past),), model, Reading(), Windowing(), device, seed, epochs=25)

        log.info("\n2. Generating half an hour on another network, with six attacks, and watching it.\n")
        traffic = Traffic(2 * seed + 1, start=Traffic.start + 86_400)
        traffic.write(today)
        writer, named = AlertWriter("table"), set()
        for alerts in detect([str(today)], model, Reading(), Windowing(), Tally(), device=device):
            writer.write(alerts)
            named |= {alert.node for alert in alerts}

    click.echo("\nPlanted in the generated traffic:")
    planted = set()
    for attack in traffic.attacks:
        host = to_text(attack.target if attack.kind == "spoofed_flood" else attack.source)
        planted.add(host)
        click.echo(f"  {attack.kind:<17}{host:<17}{'found' if host in named else 'MISSED'}")
    click.echo(f"Other hosts named: {len(named - planted)}")
    if out:
        log.info("\nNext: flowprism detect %s --model %s", today, model)
    else:
        log.info("\nTo keep the files and the model, run `flowprism demo --out DIR`.")

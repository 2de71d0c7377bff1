"""The commands that work on Kafka: replay and run."""

import logging
import sys
from pathlib import Path
from typing import Any

import click

from ..kafka.cluster import SERVICES, Cluster
from ..settings import Reading
from . import options, values
from .places import cluster

log = logging.getLogger(__name__)

partitions = options.option(
    "--partitions",
    type=click.IntRange(1, 256),
    default=4,
    metavar="N",
    help="Of the topics that have to be made.",
)


@options.command
@options.files
@cluster
@options.option(
    "--topic",
    type=values.topic,
    metavar="NAME",
    help="Where to send.  [default: PREFIX.flows, or PREFIX.telemetry]",
)
@partitions
@options.option(
    "--speed", type=values.speed, default="10", metavar="N|max", help="Times faster than the capture."
)
@options.option(
    "--per-message", type=click.IntRange(1, 1000), default=1, metavar="N", help="Flows in each message."
)
@options.window
@options.window_records
@options.reading
def replay(
    files: tuple[str, ...],
    cluster: Cluster,
    topic: str | None,
    speed: float,
    per_message: int,
    reading: Reading,
    **window: Any,
) -> None:
    """Send flow files to Kafka as a stream, in the order of their end times."""
    from ..kafka.replay import replay as send
    from ..offline import ordered_flows
    from ..readers.tally import Tally

    tally = Tally()
    topics = send(
        ordered_flows(files, options.for_model(reading, None), options.windowing(None, **window), tally),
        cluster,
        topic,
        speed,
        per_message,
    )
    log.info("Sent %s to %s.", tally, " and ".join(sorted(topics)) or "no topic")


@options.command
@click.argument("services", nargs=-1, type=click.Choice(SERVICES), metavar="[intake] [window] [score]")
@cluster
@options.model
@options.option("--drain", is_flag=True, help="Exit once the input is processed and every window closed.")
@options.option(
    "--topic",
    "inputs",
    type=values.topics,
    metavar="NAME,...",
    help="Input topics.  [default: PREFIX.flows,PREFIX.telemetry]",
)
@partitions
@options.option(
    "--lateness",
    type=values.duration,
    default="30s",
    metavar="DURATION",
    help="How long a window waits for stragglers.",
)
@options.option(
    "--start",
    type=click.Choice(["earliest", "latest"]),
    default="earliest",
    help="Where to begin in a topic that has never been read.",
)
@options.option(
    "--metrics-port", type=click.IntRange(1, 65535), metavar="N", help="Serve /metrics and /health."
)
@options.option("--metrics-host", default="127.0.0.1", metavar="ADDRESS", help="Where to serve them.")
@options.option(
    "--log-format", type=click.Choice(["text", "json"]), help="[default: text on a terminal, else JSON]"
)
@options.window
@options.step
@options.silence
@options.optical
@options.local_nets
@options.device
@options.reading
def run(
    services: tuple[str, ...],
    cluster: Cluster,
    model: Path | None,
    drain: bool,
    inputs: tuple[str, ...] | None,
    lateness: float,
    start: str,
    metrics_port: int | None,
    metrics_host: str,
    log_format: str | None,
    device: str,
    reading: Reading,
    **window: Any,
) -> None:
    """Run the services, all three by default: flows in a topic become alerts in another."""
    services = services or SERVICES
    windowing = options.windowing(model, **window)
    from ..kafka import health, logs
    from ..kafka.services import Plan
    from ..kafka.supervisor import Supervisor
    from ..readers.recognition import check

    check(reading)
    reading = options.for_model(reading, model) if model else reading
    inputs = (inputs or cluster.inputs) if "intake" in services else ()
    as_json = log_format == "json" if log_format else not sys.stderr.isatty()
    logs.configure("run", as_json)
    chosen = frozenset(name for name, value in window.items() if value is not None)
    supervisor = Supervisor(
        services,
        Plan(cluster, inputs, reading, windowing, lateness, model, device, drain, as_json, chosen),
        start,
    )
    if metrics_port:
        health.serve(supervisor.board, metrics_host, metrics_port)
    supervisor.run()

"""The commands that work on Kafka: replay, run and alerts."""

import logging
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ..errors import FlowprismError
from ..kafka.cluster import MECHANISMS, PROTOCOLS, Cluster
from ..settings import Reading
from . import options, values

log = logging.getLogger(__name__)

_SERVICES = ("intake", "window", "score")

cluster = options.bundle(
    "cluster",
    Cluster,
    options.option(
        "--kafka", type=values.brokers, required=True, metavar="HOST:PORT", help="Bootstrap servers."
    ),
    options.option(
        "--prefix",
        type=values.topic,
        default="flowprism",
        metavar="NAME",
        help="Of topics and consumer groups.",
    ),
    options.option(
        "--security-protocol",
        type=click.Choice(PROTOCOLS, case_sensitive=False),
        metavar="NAME",
        help="PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.  [default: TLS with any certificate or user]",
    ),
    options.path_option("--tls-ca", help="The brokers' certificate authority.  [default: the system's]"),
    options.path_option("--tls-cert", help="This client's certificate."),
    options.path_option("--tls-key", help="Its key, if that is in a file of its own."),
    options.option(
        "--sasl-mechanism",
        type=click.Choice(MECHANISMS, case_sensitive=False),
        default="SCRAM-SHA-512",
        metavar="NAME",
        help="PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.",
    ),
    options.option("--sasl-username", metavar="NAME", help="The user to log in as."),
    options.path_option("--sasl-password-file", help="Holds the password."),
    options.option(
        "--sasl-password", metavar="TEXT", help="Set it as a variable: other users can see arguments."
    ),
)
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
@options.option("--topic", type=values.topic, metavar="NAME", help="Where to send.  [default: PREFIX.flows]")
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

    tally, topic = Tally(), topic or cluster.topic("flows")
    send(
        ordered_flows(files, options.for_model(reading, None), options.windowing(None, **window), tally),
        cluster,
        topic,
        speed,
        per_message,
    )
    log.info("Sent %s to %s.", tally, topic)


@options.command
@click.argument("services", nargs=-1, type=click.Choice(_SERVICES), metavar="[intake] [window] [score]")
@cluster
@options.model
@options.option("--drain", is_flag=True, help="Exit once the input is processed and every window closed.")
@options.option(
    "--topic", "inputs", type=values.topics, metavar="NAME,...", help="Input topics.  [default: PREFIX.flows]"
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
    services = services or _SERVICES
    if "score" in services and model is None:
        raise FlowprismError(options.NO_MODEL)
    windowing = options.windowing(model, **window)
    from ..kafka import health, logs
    from ..kafka.services import Plan
    from ..kafka.supervisor import Supervisor
    from ..readers.recognition import check

    check(reading)
    reading = options.for_model(reading, model) if model else reading
    inputs = (inputs or (cluster.topic("flows"),)) if "intake" in services else ()
    as_json = log_format == "json" if log_format else not sys.stderr.isatty()
    logs.configure("run", as_json)
    supervisor = Supervisor(
        services, Plan(cluster, inputs, reading, windowing, lateness, model, device, drain, as_json), start
    )
    if metrics_port:
        health.serve(supervisor.board, metrics_host, metrics_port)
    supervisor.run()


@options.command
@cluster
@options.option("--follow", is_flag=True, help="Keep waiting for new alerts.")
@options.form
def alerts(cluster: Cluster, follow: bool, form: str | None) -> None:
    """Print the alerts in Kafka, each once."""
    from ..alerts.output import AlertWriter
    from ..kafka.alerts import read_alerts

    writer = AlertWriter(form)
    with suppress(KeyboardInterrupt):
        for batch in read_alerts(cluster, follow):
            writer.write(batch)

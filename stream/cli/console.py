"""The commands for looking at incidents: console and graph."""

import logging
import os
import secrets
import signal
from contextlib import suppress
from pathlib import Path

import click

from ..errors import FlowprismError
from . import options, values
from .files import check_output
from .places import Place, place

log = logging.getLogger(__name__)


def _token_in(path: Path) -> str:
    """A file that does not exist is made, for its owner alone, with a random token."""
    with (
        suppress(FileExistsError),
        open(path, "x", opener=lambda name, how: os.open(name, how, 0o600)) as new,
    ):
        new.write(secrets.token_urlsafe(24) + "\n")
    with path.open(errors="replace") as file:
        return file.readline(1000).strip()


@options.command
@place
@options.option(
    "--port", type=click.IntRange(0, 65535), default=8470, metavar="N", help="0 takes a free one."
)
@options.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Any but loopback needs a token.")
@options.option(
    "--host-names", type=values.words, metavar="NAME,...", help="DNS names to answer to. They need a token."
)
@options.path_option("--token-file", help="Holds the token. It is made if it does not exist.")
@options.option(
    "--token", type=values.text, metavar="TEXT", help="Set it as a variable: other users can see arguments."
)
def console(
    place: Place,
    port: int,
    host: str,
    host_names: tuple[str, ...] | None,
    token_file: Path | None,
    token: str | None,
) -> None:
    """Serve the web console: incidents and their evidence, verdicts, health and models."""
    from ..console.guard import Guard
    from ..console.serving import server

    guard = Guard(host, _token_in(token_file) if token_file else token, host_names or ())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), server(place.where, guard, host, port) as (listening, address):
        log.info("The console is at %s%s", address, f" and its token is in {token_file}" * bool(token_file))
        listening.run()


@options.command
@click.argument("identifier", metavar="ID")
@place
@options.path_option("--out", required=True, help="Where to write it.")
def graph(identifier: str, place: Place, out: Path) -> None:
    """Write the graph of an alert's window, or of an incident's first, as GraphML."""
    from ..alerts.alert import from_json
    from ..feedback.graphml import graphml, window_of

    check_output(out, ())
    store, wanted, found = place.open(), identifier.strip().lower(), None
    for entry in store.read("alerts"):
        with suppress(ValueError):
            alert = from_json(entry.value) if wanted.encode(errors="replace") in entry.value else None
            if alert and (alert.id == wanted or (alert.incident == wanted and alert.status == "open")):
                found = alert, entry.time
    if not found:
        raise FlowprismError(f"no alert or incident has the id {identifier!r}; see `flowprism alerts`")
    window = window_of(store, *found)
    out.write_bytes(graphml(window, found[0].incident))
    log.info("Wrote %s nodes and %s edges.", f"{len(window.senders):,}", f"{window.edges.shape[1]:,}")

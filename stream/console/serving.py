"""Runs the console's web server."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

from ..errors import FlowprismError
from ..kafka.cluster import Cluster
from .app import LARGEST_REQUEST, make_app
from .board import Board
from .guard import Guard
from .sources import source_at


@contextmanager
def server(
    where: Path | Cluster, guard: Guard, host: str, port: int
) -> Iterator[tuple[BaseWSGIServer | MultiSocketServer, str]]:
    """A server that listens, and answers once it is `run`, with the address to open."""
    board = Board(source_at(where))
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise FlowprismError(
            f"cannot listen on port {port} of {host}: {cause}; see --port and --host"
        ) from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}/"
    with listener, board.following():
        app = make_app(board, guard)
        yield (
            create_server(app, sockets=[listener], max_request_body_size=4 * LARGEST_REQUEST),
            address,
        )

"""Serves /metrics and /health for the services of one `run`."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from ..errors import FlowprismError

STALLED_AFTER = 30.0  # seconds without progress


@dataclass(frozen=True)
class Report:
    """What a service says of itself, twice a second."""

    progressed: float | None  # on the monotonic clock, which the processes share
    metrics: list[Metric]


class Board:
    def __init__(self, services: Sequence[str]) -> None:
        self.reports = dict.fromkeys(services, Report(None, []))
        self.restarts: Counter[str] = Counter()

    def states(self) -> dict[str, str]:
        return {
            name: "starting" if at is None else "ok" if time.monotonic() - at < STALLED_AFTER else "stalled"
            for name, at in ((name, report.progressed) for name, report in self.reports.items())
        }

    def collect(self) -> Iterator[Metric]:
        healthy = GaugeMetricFamily(
            "flowprism_healthy", "1 while the service makes progress.", labels=["service"]
        )
        restarts = CounterMetricFamily(
            "flowprism_restarts", "Times that it was started again.", labels=["service"]
        )
        families: dict[str, Metric] = {}
        for service, state in self.states().items():
            healthy.add_metric([service], state == "ok")
            restarts.add_metric([service], self.restarts[service])
            for metric in self.reports[service].metrics:
                family = families.setdefault(
                    metric.name, Metric(metric.name, metric.documentation, metric.type)
                )
                family.samples += [
                    s._replace(labels={**s.labels, "service": service}) for s in metric.samples
                ]
        yield from (healthy, restarts, *families.values())


def serve(board: Board, host: str, port: int) -> None:
    """In a thread, until the process ends."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(200, CONTENT_TYPE_LATEST, generate_latest(board))
            elif path == "/health":
                states = board.states()
                self._answer(
                    200 if set(states.values()) == {"ok"} else 503, "application/json", orjson.dumps(states)
                )
            else:
                self._answer(404, "text/plain", b"Try /metrics or /health.\n")

        def _answer(self, status: int, kind: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object, **__: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            """A scraper that hangs up is not our fault."""

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise FlowprismError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from error
    threading.Thread(target=server.serve_forever, daemon=True).start()

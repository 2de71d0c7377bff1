"""A webhook on loopback, and alerts to send to it."""

import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue

import orjson

from flowprism.stream.alerts.alert import Alert

ALERT = Alert(
    *("0" * 16, "f" * 16, "open", "default", "10.0.0.7", "source", "horizontal_scan", 0.97),
    *("2026-01-15T08:30:00Z", "2026-01-15T08:31:00Z", "model", {"summary": "Opened many connections."}),
)
HANG_UP, HANG = "hang up", "hang"


def stored(*numbers):
    return [orjson.dumps(replace(ALERT, id=f"{number:016x}")) for number in numbers]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        hook = self.server
        self.body = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = hook.answers.pop(0) if hook.answers else 200
        hook.requests.put((self.headers, self.body))
        if answer in (HANG_UP, HANG):
            self.close_connection = answer == HANG_UP or hook.closing.wait(60)
            return
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        echo = f"{self.path} {self.headers}".encode()  # as error pages do, secrets and all
        self.send_response(status, self.path)
        for name, value in {"Content-Length": len(echo), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(echo)

    def log_message(self, *_):
        pass


class Hook(ThreadingHTTPServer):
    """Gives its `answers` in turn, and then 200."""

    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}/hooks/secret-path?key=secret-key"
        self.answers, self.requests, self.closing = [], Queue(), threading.Event()

    def next(self):
        return self.requests.get(timeout=60)

    def numbers(self, count=None):
        """Of the alerts posted since the last call, or of the next `count`."""
        return [int(self.next()[0]["Idempotency-Key"], 16) for _ in range(count or self.requests.qsize())]


@contextmanager
def receiving(tls=None):
    with Hook(tls) as hook:
        threading.Thread(target=hook.serve_forever, args=(0.01,)).start()
        try:
            yield hook
        finally:
            hook.closing.set()
            hook.shutdown()

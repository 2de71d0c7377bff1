"""Alerts written by hand, and consoles to show them."""

import re
import subprocess
from contextlib import contextmanager

import orjson
from making import COMMAND, T0

from flowprism.stream.alerts.alert import Alert, identifier
from flowprism.stream.console.app import make_app
from flowprism.stream.console.board import Board
from flowprism.stream.console.guard import Guard
from flowprism.stream.console.sources import source_at
from flowprism.stream.flows import SECOND, iso_time

MARKUP = "<img src=x onerror=alert(1)>\"'&{{7*7}}"


def alert(node, status="open", minute=0, first=0, site="default", kind="flood", score=0.9, **evidence):
    start, role = (T0 + 60 * minute) * SECOND, "source"
    return Alert(
        identifier(site, node, role, status, start),
        identifier(site, node, role, "incident", first),
        *(status, site, node, role, kind, score, iso_time(start), iso_time(start + 60 * SECOND), "model"),
        {"summary": f"Minute {minute}.", **evidence},
    )


def write(store, *alerts):
    store.append("alerts", map(orjson.dumps, alerts))


class Console:
    """In this process, with no server. It reads what is new before each page."""

    def __init__(self, where, guard=None):
        self.board = Board(source_at(where))
        self.client = make_app(self.board, guard or Guard()).test_client()

    def get(self, path, status=200, /, **query):
        while self.board.refresh():
            pass
        answer = self.client.get(path, query_string=query or None)
        assert answer.status_code == status, answer.text
        return answer.text

    def post(self, path, status=200, **fields):
        self.get("/revision")
        answer = self.client.post(path, data=fields, headers={"Origin": "http://localhost"})
        if answer.status_code == 303:
            answer = self.client.get(answer.location)
        assert answer.status_code == status, answer.text
        return answer.text

    def listed(self, **filters):
        found = re.findall(r'id="row-(\w+)"', self.get("/", **filters))
        return [self.board.index.find(incident).node for incident in found]


@contextmanager
def served(*arguments):
    """The real command, on a free port. Gives its address."""
    command = [*COMMAND, "console", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert "The console is at" in line, line + process.stderr.read()
            yield re.search(r"http://\S+", line)[0]
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0

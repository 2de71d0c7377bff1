"""Writes alerts for people and for programs."""

import sys
from collections.abc import Iterable

import orjson
from rich.console import Console
from rich.text import Text

from ..flows import DEFAULT_SITE
from .alert import Alert

_STYLES = {"open": "bold red", "update": "yellow", "closed": "dim"}


def printable(text: str) -> str:
    """Names from records must not steer the terminal."""
    return "".join(filter(str.isprintable, text))


class AlertWriter:
    """To standard output, as they come: a table on a terminal, and JSON lines otherwise."""

    def __init__(self, form: str | None) -> None:
        self._console = Console(highlight=False)
        self._as_table = form == "table" if form else sys.stdout.isatty()
        self.alerts = 0
        self.incidents = 0

    def write(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            if self._as_table:
                self._row(alert)
            else:
                sys.stdout.buffer.write(orjson.dumps(alert, option=orjson.OPT_APPEND_NEWLINE))
            self.alerts += 1
            self.incidents += alert.status == "open"
        sys.stdout.flush()

    def _row(self, alert: Alert) -> None:
        if not self.alerts:
            self._console.print(
                _line("WINDOW (UTC)", "STATUS", "KIND", "SCORE", "INCIDENT", "ROLE", "NODE"),
                style="bold",
                soft_wrap=True,
            )
        node = alert.node if alert.site == DEFAULT_SITE else f"{alert.node} at {alert.site}"
        time = alert.window_start[:19].replace("T", " ")
        line = _line(
            time, alert.status, alert.kind, f"{alert.score:.3f}", alert.incident, alert.role, printable(node)
        )
        self._console.print(Text(line, _STYLES[alert.status]), soft_wrap=True)
        if alert.status != "closed":
            for part in Text(alert.evidence["summary"]).wrap(self._console, self._console.width - 4):
                self._console.print(Text("    ") + part)


def _line(time: str, status: str, kind: str, score: str, incident: str, role: str, node: str) -> str:
    return f"{time:<19}  {status:<6}  {kind:<15}  {score:<5}  {incident:<16}  {role:<6}  {node}"

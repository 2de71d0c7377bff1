"""Writes alerts for people and for programs."""

import csv
import io
import sys
from collections.abc import Iterable

import orjson
from rich.console import Console
from rich.text import Text

from ..flows import DEFAULT_SITE
from .alert import Alert

_STYLES = {"open": "bold red", "update": "yellow", "closed": "dim"}
_CSV_FIELDS = (
    *("id", "incident", "status", "site", "node", "role", "kind", "technique", "score"),
    *("window_start", "window_end", "model"),
)


def printable(text: str) -> str:
    """Names from records must not steer the terminal."""
    return "".join(filter(str.isprintable, text))


def as_json(alert: Alert, form: str) -> bytes:
    """In our own fields, or with the form `ocsf` as a Detection Finding."""
    if form == "ocsf":
        from .ocsf import finding

        return orjson.dumps(finding(alert))
    return orjson.dumps(alert)


def _csv_line(*values: object) -> bytes:
    """Where lists are written with semicolons, a spreadsheet starts a new cell at each one."""
    from ..score_files import as_text

    texts = (printable("" if value is None else str(value)) for value in values)
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(";".join(map(as_text, text.split(";"))) for text in texts)
    return line.getvalue().encode()


class AlertWriter:
    """To standard output, as they come. By default, a table on a terminal and JSON lines otherwise."""

    def __init__(self, form: str | None) -> None:
        self._console = Console(highlight=False)
        self._form = form or ("table" if sys.stdout.isatty() else "json")
        self.alerts = 0
        self.incidents = 0
        if self._form == "csv":  # with `verdict` filled in, the file is one for `feedback --csv`
            sys.stdout.buffer.write(_csv_line(*_CSV_FIELDS, "summary", "verdict"))

    def write(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            if self._form == "table":
                self._row(alert)
            elif self._form == "csv":
                values = (getattr(alert, name) for name in _CSV_FIELDS)
                sys.stdout.buffer.write(_csv_line(*values, alert.evidence["summary"], None))
            else:
                sys.stdout.buffer.write(as_json(alert, self._form) + b"\n")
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
            summary = Text(printable(alert.evidence["summary"]))
            for part in summary.wrap(self._console, self._console.width - 4):
                self._console.print(Text("    ") + part)


def _line(time: str, status: str, kind: str, score: str, incident: str, role: str, node: str) -> str:
    return f"{time:<19}  {status:<6}  {kind:<15}  {score:<5}  {incident:<16}  {role:<6}  {node}"

"""One HTML file with the console's list and incident views. It has no script, and loads nothing."""

import base64
import hashlib
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

from ..feedback.runs import Run
from ..feedback.store import Entry
from .filters import Filters
from .index import Index
from .pages import STATIC, render
from .story import story_of

MOST_LISTED, MOST_TOLD = 2000, 200  # incidents


class Report:
    def __init__(self) -> None:
        self.index = Index()
        self.runs: list[Run] = []

    def add(self, alerts: Iterable[bytes]) -> None:
        self.index.add_alerts(Entry(0, 0, alert) for alert in alerts)

    def write(self, path: Path) -> None:
        incidents = self.index.incidents(Filters(), MOST_LISTED)
        style = (STATIC / "console.css").read_text(encoding="utf-8")
        page = render(
            "report",
            incidents=incidents,
            counts=self.index.counts(Filters()),
            stories=[story_of(self.index, incident) for incident in incidents[:MOST_TOLD]],
            many_sites=len(self.index.sites) > 1,
            runs=self.runs,
            style=Markup(style),
            style_digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        )
        path.write_text(page, encoding="utf-8", newline="\n")  # the digest is of the style's very bytes

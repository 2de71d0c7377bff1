"""Notices an exporter that has fallen silent. A blind spot looks just like a quiet network."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ..flows import SECOND
from ..settings import Windowing

MOST_EXPORTERS = 10_000  # that a site watches
_WITNESSES = 3  # panes: of an exporter before it is watched, and of the site without it before it is missed
_LONGEST_HABIT = 3600 * SECOND
_FORGET_AFTER = 7 * 86_400 * SECOND


@dataclass(frozen=True)
class Silence:
    site: str
    exporter: str  # the site's name, where records name no exporter
    since: int  # the end of the last pane with its flows
    length: int  # of a window
    over: bool
    kind: str = "exporter_silent"


@dataclass
class Exporter:
    last: int  # the end of the last pane with its flows
    number: int  # that pane's place among the site's
    panes: int = 1
    habit: int = 0  # its longest recent gap: a small branch router is often quiet
    silent: bool = False


@dataclass
class Exporters:
    site: str
    windowing: Windowing
    known: dict[str, Exporter] = field(default_factory=dict)
    panes: int = 0  # with flows, so far
    _news: list[Silence] = field(default_factory=list)

    def observe(self, flows: pl.DataFrame) -> None:
        """Take note of the flows of closed panes."""
        panes, heard = flows["pane"].to_numpy(), flows.select("pane", "exporter")
        if flows["exporter"].count():
            heard = heard.unique().sort("pane", "exporter")
        else:
            heard = heard[np.flatnonzero(np.diff(panes, prepend=panes[0] - 1))]
        rows = heard.with_columns(pl.col("exporter").fill_null(self.site)).rows()
        size = self.windowing.pane
        for index, (pane, name) in enumerate(rows):
            end = (pane + 1) * size
            self._heard(name, end)
            if index + 1 == len(rows) or rows[index + 1][0] != pane:
                self._miss(end, quiet=False)
                self.panes += 1

    def quiet_for(self, seconds: float) -> None:
        """The whole site has sent nothing for so long."""
        if self.known and seconds >= self.windowing.silence:
            self._miss(
                max(exporter.last for exporter in self.known.values()) + int(seconds * SECOND), quiet=True
            )

    def end(self) -> None:
        for name in list(self.known):
            self._forget(name)

    def take_news(self) -> list[Silence]:
        news, self._news = self._news, []
        return news

    def _heard(self, name: str, end: int) -> None:
        if exporter := self.known.get(name):
            if exporter.silent:
                self._tell(name, silent=False)
            exporter.habit = min(max(end - exporter.last, exporter.habit * 9 // 10), _LONGEST_HABIT)
            exporter.last, exporter.number, exporter.panes = end, self.panes, exporter.panes + 1
        elif len(self.known) < MOST_EXPORTERS:
            self.known[name] = Exporter(end, self.panes)

    def _miss(self, now: int, quiet: bool) -> None:
        for name, exporter in list(self.known.items()):
            # Without witnesses, one flow with a wrong time would make every exporter look silent.
            if not quiet and self.panes - exporter.number < _WITNESSES:
                continue
            gap, limit = now - exporter.last, max(self.windowing.silence * SECOND, 3 * exporter.habit)
            if not exporter.silent and exporter.panes >= _WITNESSES and gap >= limit:
                self._tell(name, silent=True)
            elif gap >= _FORGET_AFTER:
                self._forget(name)

    def _forget(self, name: str) -> None:
        if self.known[name].silent:
            self._tell(name, silent=False)
        del self.known[name]

    def _tell(self, name: str, silent: bool) -> None:
        self.known[name].silent = silent
        self._news.append(
            Silence(self.site, name, self.known[name].last, self.windowing.length, over=not silent)
        )

"""Incidents put together from the logs of alerts and verdicts, in a temporary database."""

import logging
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ..alerts.alert import IDENTIFIER, Alert, Role, from_json
from ..feedback.store import Entry
from ..feedback.verdicts import from_message
from ..flows import from_iso
from .filters import Filters, bounds

log = logging.getLogger(__name__)

MOST_ALERTS = 500_000
_EACH_END = 150  # of an incident's alerts that are read: the first and the latest so many
_WORDS = {None: "none", 1: "attack", 0: "benign"}

# Alerts can repeat, so an older one must not undo a newer one's news. The summary is its kind's first.
_MERGE = """
    INSERT INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)
    ON CONFLICT (id) DO UPDATE SET
        open = iif(excluded.last > last, excluded.open, open AND (excluded.open OR excluded.last < last)),
        kind = iif(excluded.last >= last, excluded.kind, kind),
        summary = iif(excluded.open AND excluded.last >= last AND excluded.kind != kind,
            excluded.summary, summary),
        score = max(score, excluded.score),
        first = min(first, excluded.first), last = max(last, excluded.last)
"""
_JUDGE = """
    UPDATE incidents SET attack = NULL WHERE attack IS NOT NULL;
    UPDATE incidents SET attack = latest.attack, whole = latest.whole FROM (
        SELECT *, row_number() OVER (PARTITION BY incident ORDER BY time DESC, place DESC) AS age
        FROM concerns
    ) AS latest WHERE age = 1 AND id = incident;
"""


@dataclass(frozen=True)
class Incident:
    id: str
    site: str
    node: str
    role: Role
    kind: str
    open: bool
    score: float  # its highest
    first: int  # the start of its first window, and the end of its last
    last: int
    summary: str
    attack: bool | None  # by the latest verdict on it
    whole: bool  # that verdict is on all its windows

    @property
    def verdict(self) -> str:
        return _WORDS[self.attack]


@dataclass(frozen=True)
class Judgement:
    time: int
    verdict: str
    whole: bool
    note: str


_COLUMNS = ", ".join(field.name for field in fields(Incident))


class Index:
    """Safe to share between threads. Past `most` alerts, the incidents that it read first are dropped."""

    def __init__(self, most: int = MOST_ALERTS) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)  # a file that goes when we do
        self._database.executescript(Path(__file__).with_name("schema.sql").read_text())
        self._lock = threading.Lock()
        self._most = most
        self.sites: frozenset[str] = frozenset()
        self.kinds: frozenset[str] = frozenset()
        self.dropped = 0  # incidents

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(query, values).fetchall()

    def add_alerts(self, entries: Iterable[Entry]) -> None:
        alerts: list[tuple[Any, ...]] = []
        incidents: list[tuple[Any, ...]] = []
        for entry in entries:
            try:
                a = from_json(entry.value)
                if not IDENTIFIER.fullmatch(a.incident):
                    raise ValueError
            except ValueError:
                log.warning("entry %d is not an alert", entry.place)
                continue
            start, end, closing = from_iso(a.window_start), from_iso(a.window_end), a.status == "closed"
            first = start
            with suppress(KeyError, TypeError, ValueError):  # its opening may have expired from the topic
                first = min(start, from_iso(a.evidence["since"]))
            alerts.append((a.id, a.incident, closing, start, entry.time, entry.value))
            what = a.incident, a.site, a.node, a.role, a.kind, not closing, a.score, first, end
            incidents.append(
                (*what, a.node.casefold(), *(bounds(a.node) or (None, None)), a.evidence["summary"])
            )
        with self._lock, self._database as database:
            database.executemany("INSERT OR REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?)", alerts)
            database.executemany(_MERGE, incidents)
            self._trim()
            database.executescript(_JUDGE)
        self.sites |= {row[1] for row in incidents}
        self.kinds |= {row[4] for row in incidents}

    def _trim(self) -> None:
        """An incident that goes on loses its oldest alerts, and is dropped with its last."""
        old = "DELETE FROM alerts WHERE rowid <= (SELECT max(rowid) FROM alerts) - ? RETURNING incident"
        bare = "DELETE FROM incidents WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM alerts WHERE incident = ?1)"
        if touched := self._database.execute(old, [self._most]).fetchall():
            self.dropped += self._database.executemany(bare, touched).rowcount

    def add_verdicts(self, entries: Iterable[Entry]) -> None:
        rows = []
        for entry in entries:
            with suppress(ValueError):  # `feedback` and `retrain` report those
                v = from_message(entry.value, entry.time)
                rows.append((v.id or None, v.node or None, v.site, v.start, v.end, v.time, v.attack, v.note))
        with self._lock, self._database as database:
            database.executemany("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            database.executescript(_JUDGE)

    def incidents(self, filters: Filters, count: int, skip: int = 0) -> list[Incident]:
        where, values = filters.sql()
        # Few match a node, and sorting those is quicker than visiting every row in order.
        table = "incidents NOT INDEXED" if filters.node else "incidents"
        query = f"SELECT {_COLUMNS} FROM {table} WHERE {where} ORDER BY {filters.ordering} LIMIT ? OFFSET ?"
        return [Incident(*row) for row in self._rows(query, *values, count, skip)]

    def counts(self, filters: Filters) -> dict[str, int]:
        where, values = filters.sql()
        query = f"SELECT count(*), total(open), count(attack) FROM incidents WHERE {where}"
        ((total, still_open, judged),) = self._rows(query, *values)
        return {"total": total, "open": int(still_open), "unjudged": total - judged}

    def find(self, identifier: str) -> Incident | None:
        """By its own id, or by one of its alerts'."""
        where = "id = coalesce((SELECT incident FROM alerts WHERE alerts.id = ?1), ?1)"
        rows = self._rows(f"SELECT {_COLUMNS} FROM incidents WHERE {where}", identifier)
        return Incident(*rows[0]) if rows else None

    def alerts(self, incident: str, wanted: str = "") -> tuple[list[tuple[Alert, int]], int]:
        """In time order, each with when it was written, and how many of those in the middle are left out."""
        found = self._rows("SELECT id FROM alerts WHERE incident = ? ORDER BY start, closing", incident)
        ids = {wanted, *(own for (own,) in found[:_EACH_END] + found[-_EACH_END:])}
        query = f"SELECT value, written FROM alerts WHERE id IN ({','.join('?' * len(ids))})"
        rows = self._rows(query + " ORDER BY start, closing", *ids)
        return [(from_json(value), written) for value, written in rows], max(len(found) - len(rows), 0)

    def judgements(self, incident: str) -> list[Judgement]:
        """The latest first."""
        query = "SELECT time, attack, whole, note FROM concerns WHERE incident = ?"
        rows = self._rows(query + " ORDER BY time DESC, place DESC LIMIT 20", incident)
        return [Judgement(time, _WORDS[attack], whole, note) for time, attack, whole, note in rows]

"""Finds the hosts and windows that each verdict is about."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from random import Random

import numpy as np
import orjson

from ..flows import SECOND
from .kept import Kept
from .store import Entry, Store
from .verdicts import Verdict

log = logging.getLogger(__name__)

_WINDOWS_EACH = 30  # of a verdict that are learnt from
_OTHERS = 400  # windows without a verdict


@dataclass
class Judged:
    """A verdict, with the (window, node) pairs that no later one has taken."""

    verdict: Verdict
    host: str
    places: list[tuple[int, int]] = field(default_factory=list)


@dataclass(frozen=True)
class Joined:
    windows: list[Kept]
    judged: list[Judged]
    unknown: list[Verdict]  # no alert has their id
    gone: list[Verdict]  # no window of theirs is kept


def _alerts(store: Store, wanted: set[str]) -> dict[str, tuple[str, str, int | None]]:
    """For each id: the incident, its node, and the one window that is meant, if not all are."""
    found: dict[str, tuple[str, str, int | None]] = {}
    for entry in store.read("alerts") if wanted else ():
        try:
            alert = orjson.loads(entry.value)
            if alert["incident"] in wanted:
                found[alert["incident"]] = alert["incident"], alert["node"], None
            if alert["id"] in wanted:
                start = round(datetime.fromisoformat(alert["window_start"]).timestamp() * SECOND)
                found[alert["id"]] = (
                    alert["incident"],
                    alert["node"],
                    None if alert["status"] == "closed" else start,
                )
        except (ValueError, KeyError, TypeError):
            log.warning("entry %d is not an alert", entry.place)
    return found


def readable_windows(entries: Iterable[Entry]) -> Iterator[Kept]:
    seen = set()
    for entry in entries:
        if (digest := sha256(entry.value).digest()) not in seen:  # a worker that crashed sends some again
            seen.add(digest)
            try:
                yield Kept.loads(entry.value)
            except (ValueError, KeyError, TypeError) as error:
                log.warning("kept window %d cannot be read: %s", entry.place, error)


def join(
    store: Store, verdicts: Sequence[Verdict], wanted: Callable[[Kept], bool] | None = lambda _: True
) -> Joined:
    """`verdicts` are oldest first. Only `wanted` windows are taken; with None, it only looks for any."""
    alerts = _alerts(store, {verdict.id for verdict in verdicts if verdict.id})
    by_incident: dict[str, list[int]] = defaultdict(list)
    for number, verdict in enumerate(verdicts):
        if verdict.id in alerts:
            by_incident[alerts[verdict.id][0]].append(number)
    by_host = [number for number, verdict in enumerate(verdicts) if verdict.node]
    starts, ends = (np.array([getattr(verdicts[n], name) for n in by_host]) for name in ("start", "end"))

    def matches(window: Kept) -> Iterator[tuple[int, list[int]]]:
        for incident, nodes in window.incidents.items():
            yield from (
                (n, nodes)
                for n in by_incident.get(incident, ())
                if alerts[verdicts[n].id][2] in (None, window.start)
            )
        for index in np.flatnonzero((starts < window.start + window.length) & (ends >= window.start)):
            if (verdict := verdicts[by_host[index]]).site == window.site:
                yield by_host[index], window.find(verdict.node)

    judged = [
        Judged(verdict, alerts[verdict.id][1] if verdict.id in alerts else verdict.node)
        for verdict in verdicts
    ]
    windows: list[Kept] = []
    others: list[Kept] = []
    met, random = [0] * len(verdicts), Random(0)
    for count, window in enumerate(readable_windows(store.read("windows"))):
        found = sorted((number, nodes) for number, nodes in matches(window) if nodes)
        if not wanted or not wanted(window):
            pass
        elif any(met[number] < _WINDOWS_EACH for number, _ in found):
            for node, number in {node: number for number, nodes in found for node in nodes}.items():
                judged[number].places.append((len(windows), node))
            windows.append(window)
        elif not found and (slot := random.randint(0, count)) < _OTHERS:
            others[slot : slot + (len(others) >= _OTHERS)] = [window]
        for number, _ in found:
            met[number] += 1
        if not wanted and all(
            count or not (v.node or v.id in alerts) for v, count in zip(verdicts, met, strict=True)
        ):
            break
    unknown = [verdict for verdict in verdicts if verdict.id and verdict.id not in alerts]
    gone = [v for v, count in zip(verdicts, met, strict=True) if not count and (v.node or v.id in alerts)]
    return Joined(
        windows + others, [j for j in judged if j.places and j.verdict.attack is not None], unknown, gone
    )

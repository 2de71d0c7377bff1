"""The scoring stage, from messages to messages. Its settings are a model and an allowlist."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from ...model.errors import ModelError
from .. import blobs
from ..alerts.allowlist import Allowlist, Rule
from ..alerts.drift import Drift
from ..alerts.incidents import Incident, Incidents
from ..alerts.stage import Outcome, Scorer
from ..errors import FlowprismError
from ..feedback.kept import rounds_to_keep, windows_to_keep
from ..feedback.rules import Rules
from ..feedback.store import Entry
from ..feedback.versions import Version, Versions
from ..flows import TELEMETRY
from ..optical.recent import Readings
from ..optical.rounds import Rounds
from ..windows.exporters import Silence
from ..windows.live import End
from ..windows.positions import Seen
from ..windows.stage import Window
from ..windows.table import Table
from . import metrics, wire
from .wire import Message, Parts, Record

log = logging.getLogger(__name__)


class Scoring:
    name = "score"
    topic = "graphs"
    follows: tuple[str, ...] = ("models", "allowlist")

    def __init__(self, device: str) -> None:
        self._device = device
        self._versions, self._rules = Versions(), Rules()
        self._model: Version | None = None
        self._refused: set[bytes] = set()
        self.settings = b""

    def take(self, entries: dict[str, list[Entry]]) -> None:
        """Use the latest model that can be used, and the latest allowlist."""
        for name, follower in (("models", self._versions), ("allowlist", self._rules)):
            for entry in entries.get(name, ()):
                follower.take(entry)
        candidates = filter(None, [*reversed(self._versions.used), self._model, self._versions.given])
        model = next(filter(self._is_usable, candidates), None)
        if model is None:
            raise FlowprismError(
                "no stored model can be used; give --model, or run `flowprism models use FILE`"
            )
        self._model = model
        self.settings = blobs.dumps(
            {"model": model.content, "allowlist": list(self._rules.standing.values())}
        )
        metrics.RULES.set(len(self._rules.standing))

    def _is_usable(self, version: Version) -> bool:
        if version.content in self._refused:
            return False
        if self._model and version.content == self._model.content:
            return True
        # While we run, the window agents' windows stay as they are.
        expected = self._model or self._versions.given or version
        try:
            if not version.card.takes_the_input_of(expected.card):
                raise ModelError(
                    f"it is not for the windows and input that model {expected.card.name} is for"
                )
            device = Scorer(version.content, self._device).model.device
        except (ModelError, FlowprismError) as error:
            log.error("model %s is refused: %s", version.card.name, error)
            metrics.REFUSED_MODELS.inc()
            self._refused.add(version.content)
            return False
        metrics.MODEL.clear()
        metrics.MODEL.labels(version.card.name, device).set(1)
        log.info("scoring with model %s on %s", version.card.name, device)
        return True

    def step(self, partition: int, settings: bytes) -> "ScoreStep":
        # In format 1 the settings are a model file, whose JSON header starts here.
        parts: Any = {"model": settings, "allowlist": []} if settings[8:9] == b"{" else blobs.loads(settings)
        return ScoreStep(
            Scorer(parts["model"], self._device, Allowlist(Rule(**rule) for rule in parts["allowlist"]))
        )

    def ending(self, partition: int) -> list[Message]:
        return []


class ScoreStep:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._parts = Parts()
        self._seen = Seen()
        self._incidents: dict[str, Incidents] = defaultdict(Incidents)
        self._drift: dict[str, Drift] = defaultdict(Drift)

    def handle(self, record: Record) -> Iterator[list[Message]]:
        parts, seen = Parts(dict(self._parts.waiting)), replace(self._seen)
        blob = parts.add(record.header, record.value)
        is_new = blob is not None and seen.admit_one(*record.header["position"])
        item = wire.unpack_graphs(blob) if blob and is_new else None
        self._scorer.check(item)  # before anything changes, so that another model can take over here
        self._parts, self._seen = parts, seen
        if item is None:
            return
        outcome, windows = self._score(item)
        yield [
            Message("alerts", 0, a.incident.encode(), orjson.dumps(a), {"kind": "alert"})
            for a in outcome.alerts
        ]
        yield [Message("windows", 0, None, window, {"kind": "window"}) for window in windows]
        for alert in outcome.alerts:
            metrics.ALERTS.labels(alert.status, alert.kind).inc()
        while self._scorer.suppressed:
            kind, count = self._scorer.suppressed.popitem()
            metrics.SUPPRESSED.labels(kind).inc(count)
        metrics.HELD_BACK.inc(self._scorer.held_back)
        self._scorer.held_back = 0

    def _score(self, item: Window | Silence | End) -> tuple[Outcome, Iterator[bytes]]:
        scorer, incidents = self._scorer, self._incidents[item.site]
        if isinstance(item, End):
            return Outcome(scorer.finish(item.site, incidents)), iter(())
        if isinstance(item, Silence):
            return Outcome(scorer.silence(item, incidents)), iter(())
        if isinstance(item, Rounds):
            outcome = scorer.judge_rounds(
                item, scorer.score_rounds(item), self._incidents[item.site + TELEMETRY]
            )
            return outcome, (window.dumps() for window in rounds_to_keep(item, outcome))
        if isinstance(item, Table):
            return Outcome(scorer.score_table(item)[1]), iter(())
        for flows, hosts in zip(item.flows.tolist(), np.diff(item.first_node).tolist(), strict=True):
            metrics.WINDOW_FLOWS.observe(flows)
            metrics.WINDOW_HOSTS.observe(hosts)
        scored = scorer.score(item)
        self._drift[item.site].observe(scorer, item)
        outcome = scorer.judge(item, scored, incidents)
        return outcome, (window.dumps() for window in windows_to_keep(item, scored.scores, outcome))

    def snapshot(self) -> Any:
        sites = [
            {
                "name": name,
                "now": own.now,
                "open": list(own.open.values()),
                "hushed": list(own.hushed),
                "recent": list(own.recent.items()),
                "pace": own.pace,
                "readings": own.readings,
            }
            for name, own in self._incidents.items()
        ]
        return {"parts": self._parts, "seen": self._seen, "sites": sites}

    def restore(self, state: Any) -> None:
        self._parts, self._seen = Parts(**state["parts"]), Seen(**state["seen"])
        for site in state["sites"]:
            incidents = self._incidents[site["name"]]
            incidents.now, incidents.hushed = site["now"], dict.fromkeys(site.get("hushed", ()), True)
            incidents.recent, incidents.pace = dict(site.get("recent", ())), site.get("pace", 0)
            incidents.readings = Readings(**site.get("readings", {}))
            incidents.open = {(saved["node"], saved["role"]): Incident(**saved) for saved in site["open"]}

    def measure(self) -> None:
        for site, drift in self._drift.items():
            feature, distance = drift.largest(self._scorer)
            metrics.DRIFT.labels(site, feature).set(distance)

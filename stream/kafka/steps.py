"""The window and scoring stages, from messages to messages. A step is one partition's share of a stage."""

import logging
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from ipaddress import ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import orjson

from ..alerts.alert import Alert
from ..alerts.incidents import Incident, Incidents
from ..alerts.silence import silence_alert
from ..errors import FlowprismError
from ..flows import SECOND
from ..settings import Windowing
from ..windows import snapshot
from ..windows.exporters import Silence
from ..windows.graphs import Graphs
from ..windows.live import End, LiveWindows
from ..windows.positions import Seen
from ..windows.table import Table
from . import metrics, wire
from .wire import Message, Parts, Record

if TYPE_CHECKING:
    from ..alerts.stage import Scorer

log = logging.getLogger(__name__)


class Step(Protocol):
    """With the same settings and after `restore`, the same records give the same messages again."""

    def handle(self, record: Record) -> Iterator[list[Message]]: ...
    def snapshot(self) -> Any: ...
    def restore(self, state: Any) -> None: ...
    def measure(self) -> None: ...


class Stage(Protocol):
    name: str
    topic: str  # that it reads
    settings: bytes  # all that its output depends on, beside its input

    def step(self, partition: int, settings: bytes) -> Step: ...

    def ending(self, partition: int) -> list[Message]:
        """What to add to its own input, to finish with --drain."""


class Windower:
    name = "window"
    topic = "batches"

    def __init__(self, windowing: Windowing, lateness: float) -> None:
        self.settings = orjson.dumps({**asdict(windowing), "lateness": lateness}, default=str)
        log.info(
            "windows of %gs every %gs, with %gs for stragglers", windowing.window, windowing.step, lateness
        )

    def step(self, partition: int, settings: bytes) -> Step:
        values = orjson.loads(settings)
        lateness, nets = values.pop("lateness"), tuple(map(ip_network, values.pop("local_nets")))
        return WindowStep(partition, LiveWindows(Windowing(**values, local_nets=nets), lateness))

    def ending(self, partition: int) -> list[Message]:
        # The end goes through the log, as does all else that decides a window's content.
        return [wire.to_batches(End(), partition)]


class WindowStep:
    def __init__(self, partition: int, live: LiveWindows) -> None:
        self._partition = partition
        self._live = live

    def handle(self, record: Record) -> Iterator[list[Message]]:
        for index, item in enumerate(self._live.handle(wire.from_batches(record))):
            position = [record.offset, index, record.time]
            yield list(wire.in_parts("graphs", self._partition, wire.pack_graphs(item), position))

    def snapshot(self) -> Any:
        return snapshot.snapshot(self._live)

    def restore(self, state: Any) -> None:
        snapshot.restore(self._live, state)

    def measure(self) -> None:
        for name, site in self._live.sites.items():
            panes = site.windows.panes
            for what, counter in metrics.IRREGULAR.items():
                counter.labels(name).inc(panes.counts.pop(what, 0))
            metrics.HELD.labels(name).set(len(panes) + sum(map(len, site.ahead.values())))
            if site.watermark is not None:
                metrics.WATERMARK_DELAY.labels(name).set(time.time() - site.watermark / SECOND)


class Scoring:
    name = "score"
    topic = "graphs"

    def __init__(self, model: Path, device: str) -> None:
        from ..alerts.stage import Scorer

        self._device = device
        self._scorer, self.settings = Scorer(model, device), model.read_bytes()
        metrics.MODEL.labels(self._scorer.card.name, self._scorer.model.device).set(1)
        log.info("scoring with model %s on %s", self._scorer.card.name, self._scorer.model.device)

    def step(self, partition: int, settings: bytes) -> Step:
        if settings == self.settings:
            return ScoreStep(self._scorer)
        with tempfile.NamedTemporaryFile() as former:
            former.write(settings)
            former.flush()
            return ScoreStep(type(self._scorer)(Path(former.name), self._device))

    def ending(self, partition: int) -> list[Message]:
        return []


class ScoreStep:
    def __init__(self, scorer: "Scorer") -> None:
        self._scorer = scorer
        self._parts = Parts()
        self._seen = Seen()
        self._incidents: dict[str, Incidents] = defaultdict(Incidents)

    def handle(self, record: Record) -> Iterator[list[Message]]:
        blob = self._parts.add(record.header, record.value)
        if blob is not None and self._seen.admit_one(*record.header["position"]):
            alerts = self._alerts(wire.unpack_graphs(blob))
            yield [
                Message("alerts", 0, a.incident.encode(), orjson.dumps(a), {"kind": "alert"}) for a in alerts
            ]
            for alert in alerts:
                metrics.ALERTS.labels(alert.status, alert.kind).inc()

    def _alerts(self, item: Graphs | Table | Silence | End) -> list[Alert]:
        scorer = self._scorer
        if isinstance(item, End):
            return scorer.finish(item.site, self._incidents.pop(item.site, Incidents()))
        if isinstance(item, Silence):
            return [silence_alert(item, scorer.card.name)]
        if isinstance(item, Table):
            return scorer.score_table(item)[1]
        if item.length != round(scorer.card.window * SECOND):
            raise FlowprismError(
                f"a window of {item.length / SECOND:g}s is waiting, and the model is for "
                f"{scorer.card.window:g}s; give the window agent the same model, and score what waits "
                "with `flowprism run score --drain` and a model that fits it"
            )
        for flows, hosts in zip(item.flows.tolist(), np.diff(item.first_node).tolist(), strict=True):
            metrics.WINDOW_FLOWS.observe(flows)
            metrics.WINDOW_HOSTS.observe(hosts)
        return scorer.alerts(item, scorer.score(item), self._incidents[item.site])

    def snapshot(self) -> Any:
        sites = [
            {"name": name, "now": incidents.now, "open": list(incidents.open.values())}
            for name, incidents in self._incidents.items()
        ]
        return {"parts": self._parts, "seen": self._seen, "sites": sites}

    def restore(self, state: Any) -> None:
        self._parts, self._seen = Parts(**state["parts"]), Seen(**state["seen"])
        for site in state["sites"]:
            incidents = self._incidents[site["name"]]
            incidents.now = site["now"]
            incidents.open = {(saved["node"], saved["role"]): Incident(**saved) for saved in site["open"]}

    def measure(self) -> None:
        pass

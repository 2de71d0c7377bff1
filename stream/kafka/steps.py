"""The window and scoring stages of one partition, from messages to messages."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

import orjson

from ..alerts.incidents import Incident, Incidents
from ..errors import FlowprismError
from ..settings import Windowing
from ..windows import snapshot
from ..windows.live import End, LiveWindows
from ..windows.positions import Seen
from . import wire
from .wire import Message, Parts, Record

if TYPE_CHECKING:
    from ..alerts.stage import Scorer


class Step(Protocol):
    """After `restore`, the same records must give the same messages as they did the first time."""

    def handle(self, record: Record) -> Iterator[list[Message]]: ...
    def snapshot(self) -> Any: ...
    def restore(self, state: Any) -> None: ...


class WindowStep:
    def __init__(self, partition: int, windowing: Windowing, lateness: float) -> None:
        self._partition = partition
        self.live = LiveWindows(windowing, lateness)

    def handle(self, record: Record) -> Iterator[list[Message]]:
        for index, item in enumerate(self.live.handle(wire.from_batches(record))):
            position = [record.offset, index, record.time]
            yield list(wire.in_parts("graphs", self._partition, wire.pack_graphs(item), position))

    def snapshot(self) -> Any:
        return snapshot.snapshot(self.live)

    def restore(self, state: Any) -> None:
        snapshot.restore(self.live, state)


class ScoreStep:
    def __init__(self, scorer: "Scorer") -> None:
        self._scorer = scorer
        self._parts = Parts()
        self._seen = Seen()
        self._incidents: dict[str, Incidents] = defaultdict(Incidents)

    def handle(self, record: Record) -> Iterator[list[Message]]:
        blob = self._parts.add(record.header, record.value)
        if blob is None or not self._seen.admit_one(*record.header["position"]):
            return
        item, scorer = wire.unpack_graphs(blob), self._scorer
        incidents = self._incidents[item.site]
        if isinstance(item, End):
            alerts = scorer.finish(item.site, incidents)
        elif item.length != round(scorer.card.window * 1e6):
            raise FlowprismError(
                f"a window of {item.length / 1e6:g}s is waiting, and the model is for "
                f"{scorer.card.window:g}s; give the window agent the same model, and score what waits "
                "with `flowprism run score --drain` and a model that fits it"
            )
        else:
            alerts = scorer.alerts(item, scorer.score(item), incidents)
        yield [
            Message("alerts", 0, alert.incident.encode(), orjson.dumps(alert), {"kind": "alert"})
            for alert in alerts
        ]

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

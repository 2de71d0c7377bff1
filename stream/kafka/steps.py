"""A stage as the agents see it, and the window stage. A step is one partition's share of a stage."""

import logging
import time
from collections.abc import Iterator
from dataclasses import asdict
from ipaddress import ip_network
from typing import Any, Protocol

import orjson

from ..feedback.store import Entry
from ..flows import SECOND, TELEMETRY
from ..settings import Windowing
from ..windows import snapshot
from ..windows.live import End, LiveWindows
from . import metrics, wire
from .wire import Message, Record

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
    follows: tuple[str, ...]  # the topics that its settings come from

    def take(self, entries: dict[str, list[Entry]]) -> None:
        """Bring the settings up to date with what is new in those topics."""

    def step(self, partition: int, settings: bytes) -> Step: ...

    def ending(self, partition: int) -> list[Message]:
        """What to add to its own input, to finish with --drain."""


class Windower:
    name = "window"
    topic = "batches"
    follows: tuple[str, ...] = ()

    def __init__(self, windowing: Windowing, lateness: float) -> None:
        self.settings = orjson.dumps({**asdict(windowing), "lateness": lateness}, default=str)
        log.info(
            "windows of %gs every %gs, with %gs for stragglers", windowing.window, windowing.step, lateness
        )

    def take(self, entries: dict[str, list[Entry]]) -> None:
        """Its settings change only with a restart."""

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
        for key, site in self._live.sites.items():
            name = key.replace(TELEMETRY, " (telemetry)")
            panes = site.windows.panes
            for what, counter in metrics.IRREGULAR.items():
                counter.labels(name).inc(panes.counts.pop(what, 0))
            metrics.HELD.labels(name).set(len(panes) + sum(map(len, site.ahead.values())))
            if site.watermark is not None:
                metrics.WATERMARK_DELAY.labels(name).set(time.time() - site.watermark / SECOND)

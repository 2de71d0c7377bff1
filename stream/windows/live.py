"""The window stage for flows that come as a stream: out of order, at times twice, from several partitions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..flows import SCHEMA, SECOND
from ..settings import Windowing
from .exporters import Silence
from .graphs import Graphs
from .panes import END_OF_TIME
from .positions import Seen
from .stage import Windows
from .watermark import IDLE, Progress, Reading

_LONGEST_TICK = 2.0  # seconds: a longer gap between reports is an outage, and is not counted as quiet
_FORGET_SOURCE = 600.0  # seconds after the last intake stopped reading a topic
_FORGET_SITE = 7 * 86_400.0  # seconds of quiet
POSITION = ("offset", "index", "arrival")


@dataclass(frozen=True)
class Batch:
    """One site's flows from one input partition, with their `POSITION` columns."""

    site: str
    source: str  # topic:partition
    flows: pl.DataFrame
    sources: list[str]  # all the partitions that the intake's group reads
    time: float  # the intake's clock


@dataclass(frozen=True)
class Tick:
    """An intake's report. Everything that it had read was in the log before this."""

    arrivals: dict[str, int]  # for each of its partitions, the time of the last message read
    caught_up: list[str]  # those that had nothing more to give
    sources: list[str]
    time: float


@dataclass(frozen=True)
class End:
    """The input is over, for now: every window and incident closes."""

    site: str = ""  # from intake, it is for all sites


class Site:
    def __init__(self, name: str, windowing: Windowing) -> None:
        self.windows = Windows(name, windowing)
        self.progress = Progress()
        self.watermark: int | None = None
        self.seen: dict[str, Seen] = {}
        # Flows far ahead of their partition. The flows after them will show whether time has really jumped.
        self.ahead: dict[str, pl.DataFrame] = {}

    def add(self, batch: Batch, clock: float) -> None:
        panes = self.windows.panes
        new = self.seen.setdefault(batch.source, Seen()).admit(
            *(batch.flows[name].to_numpy() for name in POSITION)
        )
        flows = batch.flows if new.all() else batch.flows.filter(new)
        panes.counts["repeated"] += len(new) - len(flows)
        if not len(flows):
            return
        ends = flows["end"].to_numpy()
        recent = self.progress.add(batch.source, ends, flows["arrival"].to_numpy(), clock)
        now = max(recent.progress or 0, (panes.oldest_open or 0) * panes.size)
        if batch.source in self.ahead or ends.max() > now + panes.horizon:
            flows = flows.with_columns(number=np.arange(recent.count - len(flows), recent.count))
            flows = pl.concat([self.ahead.pop(batch.source, flows.clear()), flows])
            current = (flows["end"] - flows["arrival"] * 1000).abs() <= panes.horizon
            far = (flows["end"] > now + panes.horizon) & ~current
            outvoted = far & (flows["number"] < recent.count - len(recent.ends) // 2 - 1)
            panes.counts["early"] += int(outvoted.sum())
            if (far & ~outvoted).any():
                self.ahead[batch.source] = flows.filter(far & ~outvoted)
            flows = flows.with_columns(end=pl.when(outvoted).then(now).otherwise("end")).filter(
                ~far | outvoted
            )
        self.windows.add(flows.select(SCHEMA.names()))

    def advance(self, watermark: int) -> Iterator[Graphs]:
        for source, flows in list(self.ahead.items()):
            reached = flows["end"] < watermark
            if reached.any():
                self.windows.add(flows.filter(reached).select(SCHEMA.names()))
                self.ahead[source] = flows.filter(~reached)
                if reached.all():
                    del self.ahead[source]
        yield from self.windows.advance(watermark)


class LiveWindows:
    """The sites of one partition of the batches topic. What it gives depends only on what it was given."""

    def __init__(self, windowing: Windowing, lateness: float) -> None:
        self.windowing = windowing
        self.lateness = lateness
        self.sites: dict[str, Site] = {}
        self.readings: dict[str, Reading] = {}
        self.clock = 0.0
        self.time = 0.0  # the latest of the intakes' clocks

    def handle(self, message: Batch | Tick | End) -> Iterator[Graphs | Silence | End]:
        if isinstance(message, End):
            for name, site in self.sites.items():
                yield from site.advance(END_OF_TIME)
                site.progress = Progress(self.clock)
                site.windows.exporters.end()
                yield from site.windows.exporters.take_news()
                yield End(name)
            return

        self.clock += min(max(message.time - self.time, 0), _LONGEST_TICK)
        self.time = max(self.time, message.time)
        for source in message.sources:
            self.readings.setdefault(source, Reading(self.clock)).announced = self.clock
        if isinstance(message, Batch):
            if message.site not in self.sites:
                self.sites[message.site] = Site(message.site, self.windowing)
            self.sites[message.site].add(message, self.clock)
            yield from self._advance(self.sites[message.site])
            return

        for source, arrival in message.arrivals.items():
            self.readings[source].arrival = arrival
        for source in message.caught_up:
            self.readings[source].caught_up = self.clock - (self.time - message.time)
        self.readings = {
            name: r for name, r in self.readings.items() if self.clock - r.announced < _FORGET_SOURCE
        }
        for name, site in list(self.sites.items()):
            yield from self._advance(site)
            if site.progress.quiet(self.readings) > _FORGET_SITE and not site.windows.exporters.known:
                del self.sites[name]
                yield End(name)

    def _advance(self, site: Site) -> Iterator[Graphs | Silence]:
        time = site.progress.time(self.readings, site.windows.panes.horizon)
        site.watermark = None if time is None else time - int(self.lateness * SECOND)
        if (quiet := site.progress.quiet(self.readings)) >= max(self.windowing.window + self.lateness, IDLE):
            yield from site.advance(END_OF_TIME)
            site.windows.exporters.quiet_for(quiet)
        else:
            yield from site.advance(-END_OF_TIME if site.watermark is None else site.watermark)
        yield from site.windows.exporters.take_news()

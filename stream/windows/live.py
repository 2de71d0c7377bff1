"""The window stage for flows that come as a stream: out of order, at times twice, from several partitions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..alerts.incidents import QUIET
from ..flows import SECOND
from ..optical.stage import Polling
from ..settings import Windowing
from .exporters import Silence
from .panes import END_OF_TIME
from .positions import Seen
from .stage import Window, stage_for
from .watermark import IDLE, Progress, Reading

_LONGEST_TICK = 2.0  # seconds: a longer gap between reports is an outage, and is not counted as quiet
_FORGET_SOURCE = 600.0  # seconds after the last intake stopped reading a topic
_FORGET_SITE = 7 * 86_400.0  # seconds of quiet
_READINGS_LATENESS = 5.0  # seconds
_UNBELIEVABLE = 7 * 86_400 * SECOND
POSITION = ("offset", "index", "arrival")
_OWN = (*POSITION, "number")  # the columns that go no further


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
    """The input is over, or has long been quiet: every window and incident closes."""

    site: str = ""  # from intake, it is for all sites


class Site:
    def __init__(self, name: str, windowing: Windowing) -> None:
        self.name = name
        self.windows = stage_for(name, windowing)
        self.progress = Progress()
        self.watermark: int | None = None
        self.ended = False  # its incidents have been told to close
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
        ends, arrivals = flows["end"].to_numpy(), flows["arrival"].to_numpy()
        self.ended = False
        if not (counts := self.progress.hear(ends, arrivals, clock, panes.horizon)).all():
            self.windows.add(flows.filter(~counts).drop(_OWN, strict=False))
            flows, ends, arrivals = flows.filter(counts), ends[counts], arrivals[counts]
            if not len(flows):
                return
        recent = self.progress.add(batch.source, ends, arrivals, clock)
        now = max(recent.progress or 0, (panes.oldest_open or 0) * panes.size)
        if batch.source in self.ahead or ends.max() > now + panes.horizon:
            flows = flows.with_columns(number=np.arange(recent.count - len(flows), recent.count))
            flows = pl.concat([self.ahead.pop(batch.source, flows.clear()), flows], how="diagonal")
            current = (flows["end"] - flows["arrival"] * 1000).abs() <= panes.horizon
            far = (flows["end"] > now + panes.horizon) & ~current
            outvoted = far & (flows["number"] < recent.count - len(recent.ends) // 2 - 1)
            panes.counts["early"] += int(outvoted.sum())
            if (far & ~outvoted).any():
                self.ahead[batch.source] = flows.filter(far & ~outvoted)
            flows = flows.with_columns(end=pl.when(outvoted).then(now).otherwise("end")).filter(
                ~far | outvoted
            )
        self.windows.add(flows.drop(_OWN, strict=False))

    def disbelieve(self, now: int) -> None:
        """No more flows have come to vouch for those that are ahead by weeks."""
        for source, flows in self.ahead.items():
            wrong = flows["end"] > now + _UNBELIEVABLE
            self.windows.panes.counts["early"] += int(wrong.sum())
            self.ahead[source] = flows.with_columns(end=pl.when(wrong).then(now).otherwise("end"))

    def advance(self, watermark: int) -> Iterator[Window]:
        for source, flows in list(self.ahead.items()):
            reached = flows["end"] < watermark
            if reached.any():
                self.windows.add(flows.filter(reached).drop(_OWN, strict=False))
                self.ahead[source] = flows.filter(~reached)
                if reached.all():
                    del self.ahead[source]
        yield from self.windows.advance(watermark, may_go_back=not self.progress.is_current)


class LiveWindows:
    """The sites of one partition of the batches topic. What it gives depends only on what it was given."""

    def __init__(self, windowing: Windowing, lateness: float) -> None:
        self.windowing = windowing
        self.lateness = lateness
        self.sites: dict[str, Site] = {}
        self.readings: dict[str, Reading] = {}
        self.clock = 0.0

    def handle(self, message: Batch | Tick | End) -> Iterator[Window | Silence | End]:
        if isinstance(message, End):
            for name, site in self.sites.items():
                yield from site.advance(END_OF_TIME)
                site.progress = Progress(self.clock)
                site.windows.exporters.end()
                yield from site.windows.exporters.take_news()
                yield End(name)
            return

        for source in message.sources:
            self.readings.setdefault(
                source, Reading(self.clock, message.time, self.clock)
            ).announced = self.clock
        reported = self._wind_clock(message)
        if isinstance(message, Batch):
            if message.site not in self.sites:
                self.sites[message.site] = Site(message.site, self.windowing)
            self.sites[message.site].add(message, self.clock)
            yield from self._advance(self.sites[message.site])
            return

        for source, arrival in message.arrivals.items():
            self.readings[source].arrival = arrival
        for source in message.caught_up:
            self.readings[source].caught_up = reported.get(source, self.readings[source].caught_up)
        self.readings = {
            name: r for name, r in self.readings.items() if self.clock - r.announced < _FORGET_SOURCE
        }
        for name, site in list(self.sites.items()):
            yield from self._advance(site)
            if site.progress.quiet(self.readings) > _FORGET_SITE and not site.windows.exporters.known:
                del self.sites[name]

    def _wind_clock(self, message: Batch | Tick) -> dict[str, float]:
        """Move on by the time since each partition's last report, so intakes' clocks need not agree.

        Returns the log clock at which each was reported on, leaving out reports that have been overtaken.
        """
        sources = [message.source] if isinstance(message, Batch) else [*message.arrivals, *message.caught_up]
        readings = {source: self.readings[source] for source in sources}
        reported = {}
        for source, reading in readings.items():
            if (elapsed := message.time - reading.time) > _LONGEST_TICK:
                reported[source] = max(reading.clock + _LONGEST_TICK, self.clock)
            elif elapsed >= 0:
                reported[source] = reading.clock + elapsed
        self.clock = max([self.clock, *reported.values()])
        for reading in readings.values():
            reading.time, reading.clock = message.time, self.clock
        return reported

    def _advance(self, site: Site) -> Iterator[Window | Silence | End]:
        progress, windows = site.progress, site.windows
        time = progress.time(self.readings, windows.panes.horizon)
        # Readings wait for no exporter's timeout.
        lateness = min(self.lateness, _READINGS_LATENESS) if isinstance(windows, Polling) else self.lateness
        site.watermark = None if time is None else time - int(lateness * SECOND)
        quiet, overdue = progress.quiet(self.readings), progress.overdue(self.readings)
        if overdue < max(self.windowing.window + self.lateness, IDLE):
            yield from site.advance(-END_OF_TIME if site.watermark is None else site.watermark)
        else:
            if time is not None:
                site.disbelieve(time - int(overdue * SECOND))
            yield from site.advance(END_OF_TIME)
            windows.exporters.quiet_for(quiet)
            if not site.ended and quiet >= self.windowing.window + max(
                QUIET / SECOND, 2 * self.windowing.window
            ):
                site.ended = True
                yield End(site.name)
        yield from windows.exporters.take_news()

"""Works out how far a site's event time has come, from flows that arrive over several partitions.

Three clocks meet here. *Event time* is the flows' own. *Arrival* is the time on the collector's message.
The *log clock* counts seconds by the intakes' reports, so that a replay of the log sees the same one.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..flows import SECOND

IDLE = 5.0  # seconds without a site's flows, before a partition stops holding its windows open
_TRUSTED = 1.0  # seconds for which a report is believed, of a partition that has never had the site's flows
_RECENT = 4096  # flows that a partition's progress is judged by, at most
_TRAIL_STEP = 0.25  # seconds
_LONGEST_TRAIL = 2400
_LONGEST_PAUSE = 900.0  # seconds between a collector's bursts
_LATELY = 60.0  # seconds


@dataclass
class Reading:
    """How far intake has read one input partition, whatever sites it holds."""

    announced: float  # log clock: when an intake last said that the partition exists
    time: float  # the intake's own clock at its last report on it
    clock: float  # the log clock then
    caught_up: float = -IDLE * 2  # log clock: when it last had nothing more to give
    arrival: int = 0  # milliseconds: of the last message read


@dataclass
class Moment:
    """A site's progress when some of its flows came."""

    clock: float
    arrival: int
    progress: int


@dataclass
class Recent:
    """A site's latest flows from one partition, in the order they came."""

    ends: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    arrivals: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    count: int = 0  # of all that ever came
    clock: float = 0.0
    progress: int | None = None  # their median, which no single record moves

    def add(self, ends: NDArray[np.int64], arrivals: NDArray[np.int64], clock: float) -> None:
        self.count += len(ends)
        ends, arrivals = (
            np.append(old, new)[-_RECENT:] for old, new in ((self.ends, ends), (self.arrivals, arrivals))
        )
        kept = max(3, int(np.count_nonzero(arrivals >= arrivals[-1] - IDLE * 1000)))
        self.ends, self.arrivals, self.clock = ends[-kept:], arrivals[-kept:], clock
        middle = (len(self.ends) - 1) // 2
        self.progress = int(np.partition(self.ends, middle)[middle]) if len(self.ends) > 1 else None

    def reach(self, horizon: int) -> int | None:
        """The latest time that two flows vouch for, unless clocks are mixed among them."""
        if self.progress is None or (np.maximum.accumulate(self.ends) - self.ends).max() > horizon:
            return self.progress
        return int(np.partition(self.ends, -2)[-2])


class Progress:
    def __init__(self, clock: float = 0.0) -> None:
        self.recent: dict[str, Recent] = {}
        self.trail: deque[Moment] = deque(maxlen=_LONGEST_TRAIL)
        self.heard = clock  # of the log, when flows last came
        self.pauses: list[float] = []  # the last two, of a collector that sends in bursts
        self.resumed = clock  # at the first flows, or after the last pause
        self.current = -_LATELY  # when flows last came whose times agree with the clock
        self.last: int | None = None  # the last answer of `time` while flows came

    def hear(
        self, ends: NDArray[np.int64], arrivals: NDArray[np.int64], clock: float, horizon: int
    ) -> NDArray[np.bool_]:
        """Returns the flows that may count as progress: beside current flows, long-past ones do not."""
        if clock - self.heard >= IDLE:
            self.pauses, self.resumed = [*self.pauses[-1:], clock - self.heard], clock
        elif clock - self.resumed > _LATELY:
            self.pauses = []
        self.heard = clock
        age = arrivals * 1000.0 - ends
        if np.count_nonzero(np.abs(age) <= horizon) > 1:
            self.current = clock
        return (age <= horizon) | (not self.is_current)

    @property
    def is_current(self) -> bool:
        """Whether some of its latest flows were of the present, and not of a replay or a backlog."""
        return self.heard - self.current < _LATELY

    def add(self, source: str, ends: NDArray[np.int64], arrivals: NDArray[np.int64], clock: float) -> Recent:
        if not self.recent:
            self.resumed = clock
        recent = self.recent.setdefault(source, Recent())
        recent.add(ends, arrivals, clock)
        if recent.progress is not None:
            if self.trail and self.trail[-1].clock // _TRAIL_STEP == clock // _TRAIL_STEP:
                self.trail.pop()
            self.trail.append(Moment(clock, int(arrivals[-1]), recent.progress))
        return recent

    def quiet(self, readings: Mapping[str, Reading]) -> float:
        """For how many seconds the site is known to have sent nothing."""
        return min((reading.caught_up for reading in readings.values()), default=0.0) - self.heard

    def overdue(self, readings: Mapping[str, Reading]) -> float:
        """The quiet beyond its usual pause."""
        return self.quiet(readings) - (min(*self.pauses, _LONGEST_PAUSE) if self.pauses[1:] else 0)

    def time(self, readings: Mapping[str, Reading], horizon: int) -> int | None:
        """The event time that every partition has come to, or None while one has not been heard from."""
        if self.quiet(readings) >= IDLE:  # event time now runs with the clock
            reached = [time for recent in self.recent.values() if (time := recent.reach(horizon)) is not None]
            if not reached:
                return None
            limit = max(min(reached), self.last or 0) + horizon  # one partition's fast clock must not lead
            return max(time for time in reached if time <= limit) + int(
                max(self.overdue(readings), 0) * SECOND
            )
        times = []
        oldest_needed = len(self.trail)
        for source, reading in readings.items():
            recent = self.recent.get(source)
            passed = self._passed(reading, recent)
            oldest_needed = min(oldest_needed, passed[0])
            times.append(passed[1].progress if passed[1] else recent and recent.progress)
        for _ in range(oldest_needed):
            self.trail.popleft()
        known = [time for time in times if isinstance(time, int)]
        self.last = min(known) if known and len(known) == len(times) else None
        return self.last

    def _passed(self, reading: Reading, recent: Recent | None) -> tuple[int, Moment | None]:
        """The latest moment that a partition was read well past, and that moment if it has been idle since.

        A partition with a backlog has not been read past the moment, and so is not idle.
        """
        busy_with_others = recent is None or recent.arrivals[-1] <= reading.arrival - IDLE * 1000
        empty_until = reading.caught_up - IDLE
        if recent is None and self.resumed <= empty_until:  # or every window would wait for it
            empty_until = reading.caught_up + _TRUSTED
        for back, moment in enumerate(reversed(self.trail), 1):
            caught_up = moment.clock <= empty_until
            if caught_up or moment.arrival <= reading.arrival - IDLE * 1000:
                idle = recent is None or (recent.clock < moment.clock and (caught_up or busy_with_others))
                return len(self.trail) - back, moment if idle else None
        return 0, None

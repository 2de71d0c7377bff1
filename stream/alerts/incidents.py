"""Follows each named host over the windows, so that one attack is one incident."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..flows import SECOND
from ..optical.recent import Readings
from .alert import Role, Status

QUIET = 600 * SECOND  # without the host being named, before its incident closes
UPDATE_EVERY = 300 * SECOND
MOST_OPENED = 1000  # in one window
MOST_OPEN = 100_000
_MOST_SCORES = 64  # in one alert
_WORST = "loss_of_signal"  # a fault that comes to this is told of at once, and stays of this kind

Key = tuple[str, Role]


@dataclass
class Incident:
    node: str
    role: Role
    length: int  # of its windows
    first: int  # the starts of the first and the latest window that named it, and of the latest alert's
    last: int
    told: int
    windows: int = 0
    peak: float = 0.0
    kind: str = "anomaly"
    technique: str | None = None
    scores: Sequence[tuple[int, float]] = ()  # by window start: what its next, or latest, alert reports


class Named(Protocol):
    """What a window says of a host."""

    @property
    def score(self) -> float: ...
    @property
    def kind(self) -> str: ...
    @property
    def technique(self) -> str | None: ...


class Incidents:
    """One site's open incidents, the least recently named first."""

    def __init__(self) -> None:
        self.open: dict[Key, Incident] = {}
        self.now = 0
        self.hushed: dict[str, bool] = {}  # the exporters whose silence the allowlist has hidden
        self.recent: dict[str, int] = {}  # the devices that have lately had a fault, and when
        self.pace = 0  # the time between the last two polling rounds
        self.readings = Readings()

    def expire(self, start: int, quiet: int = QUIET) -> Iterator[Incident]:
        """Close those that have been quiet up to the window that begins at `start`."""
        went_back, self.now = start < self.now, start
        while self.open:
            key, oldest = next(iter(self.open.items()))
            if not went_back and start - (oldest.last + oldest.length) < max(quiet, 2 * oldest.length):
                break
            yield self.open.pop(key)

    def close_all(self) -> list[Incident]:
        closed, self.open = list(self.open.values()), {}
        return closed

    def observe(
        self, start: int, length: int, named: Mapping[Key, Named]
    ) -> tuple[list[tuple[Status, Incident]], int]:
        """Record a window's suspects. Returns the incidents to tell of, and how many could not be opened."""
        room = min(MOST_OPENED, MOST_OPEN - len(self.open))
        news: list[tuple[Status, Incident]] = []
        held_back = 0
        # Rounded, so that the last digits of a score do not decide the order.
        for key in sorted(named, key=lambda key: (key[1] != "target", -round(named[key].score, 3), key[0])):
            untold: Sequence[tuple[int, float]] = ()
            if incident := self.open.pop(key, None):
                untold = incident.scores if incident.last != incident.told else ()
                went_dark = named[key].kind == _WORST != incident.kind
                if start - incident.told >= UPDATE_EVERY or went_dark:
                    incident.told = start
                    news.append(("update", incident))
            elif room > 0:
                room -= 1
                incident = Incident(*key, length, start, start, start)
                news.append(("open", incident))
            else:
                held_back += 1
                continue
            incident.windows += start != incident.last or not incident.windows  # a window can come in pieces
            incident.last, incident.length = start, length
            thinned = untold[:: 1 + (len(untold) >= _MOST_SCORES)]
            incident.scores = (*thinned, (start, round(named[key].score, 3)))
            incident.peak = max(incident.peak, named[key].score)
            if named[key].kind != "anomaly" and incident.kind != _WORST:
                incident.kind, incident.technique = named[key].kind, named[key].technique
            self.open[key] = incident
        return news, held_back

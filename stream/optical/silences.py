"""Notices devices that have stopped reporting. Most or all of them together are one alert, on the site."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ..flows import SECOND
from ..windows.exporters import Silence

_FORGET_AFTER = 7 * 86_400 * SECOND


def _no_times() -> NDArray[np.int64]:
    return np.zeros(0, np.int64)


@dataclass
class Silences:
    """It answers to the same calls as `Exporters`."""

    site: str
    patience: int  # microseconds
    known: list[str] = field(default_factory=list)  # the devices
    last: NDArray[np.int64] = field(default_factory=_no_times)  # each one's latest reading; 0 if not awaited
    habit: NDArray[np.int64] = field(default_factory=_no_times)  # its longest recent gap
    silent: NDArray[np.int64] = field(default_factory=_no_times)  # since when, once told; else 0
    all_since: int = 0  # likewise, for the site
    resumed: int = 0  # when the site was last heard again
    news: list[Silence] = field(default_factory=list)

    def observe(self, devices: list[str], heard: NDArray[np.intp], now: int) -> None:
        """A round has readings of the `heard` devices."""
        if added := len(devices) - len(self.last):
            self.last, self.habit, self.silent = (
                np.pad(own, (0, added)) for own in (self.last, self.habit, self.silent)
            )
        self.known = devices
        self._watch_site(now)
        for device in heard[self.silent[heard] > 0].tolist():
            self._tell(device, 0)
        gaps = np.where(self.last[heard], now - self.last[heard], 0)
        self.habit[heard] = np.maximum(gaps * (self.all_since == 0), self.habit[heard] * 9 // 10)
        self.last[heard] = now
        if self.all_since and not self._most_are_missed(now):
            self._tell_site(0)
            self.resumed = now
        unheard = (now - np.maximum(self.last, self.resumed)) * (self.habit > 0) * (self.last > 0)
        if not self.all_since and not self._most_are_missed(now):
            for device in np.flatnonzero((unheard >= self._limits()) & (self.silent == 0)).tolist():
                self._tell(device, int(self.last[device]))
        for device in np.flatnonzero((unheard >= _FORGET_AFTER) & (self.silent > 0)).tolist():
            self._tell(device, 0)
            self.last[device] = 0

    def awaits(self, now: int) -> NDArray[np.bool_]:
        """False for a device that has been given up, or that reported only once and not lately."""
        return (self.last > 0) & ((self.habit > 0) | (now - self.last < 12 * self.patience))

    def keep(self, devices: NDArray[np.bool_]) -> None:
        self.known = list(compress(self.known, devices))
        self.last, self.habit, self.silent = self.last[devices], self.habit[devices], self.silent[devices]

    def _limits(self) -> NDArray[np.int64]:
        return np.maximum(self.patience, 3 * self.habit)

    def _most_are_missed(self, now: int, share: float = 0.5) -> bool:
        """By default, whether they are halfway there: until that is settled, none is told of alone."""
        awaited = (self.last > 0) & (self.habit > 0) & (self.silent == 0)
        return bool(
            2 * np.count_nonzero(awaited & (now - self.last >= share * self._limits()))
            > np.count_nonzero(awaited)
        )

    def _watch_site(self, now: int) -> None:
        if not self.all_since and self._most_are_missed(now, 1):
            self._tell_site(int(np.median(self.last[(self.last > 0) & (self.silent == 0)])))

    def quiet_for(self, seconds: float) -> None:
        if self.last.any():
            self._watch_site(int(self.last.max() + seconds * SECOND))

    def end(self) -> None:
        for device in np.flatnonzero(self.silent).tolist():
            self._tell(device, 0)
        if self.all_since:
            self._tell_site(0)
        self.last[:] = 0

    def take_news(self) -> list[Silence]:
        news, self.news = self.news, []
        return news

    def _tell(self, device: int, since: int) -> None:
        self._add(self.known[device], since or int(self.silent[device]), not since)
        self.silent[device] = since

    def _tell_site(self, since: int) -> None:
        self._add(self.site, since or self.all_since, not since)
        self.all_since = since

    def _add(self, name: str, since: int, over: bool) -> None:
        self.news.append(Silence(self.site, name, since, 0, over, "device_silent"))

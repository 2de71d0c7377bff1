"""The window stage of one site's telemetry: readings and a watermark in, rounds out."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..flows import MEASURES, SECOND
from ..settings import Windowing
from ..windows.exchanges import UNLABELLED
from ..windows.grouping import Index
from ..windows.panes import END_OF_TIME, Panes
from .features import BER, GAIN, IN, OUT, SPAN, Baselines, limits_of, signals_of
from .rounds import Rounds
from .silences import Silences

log = logging.getLogger(__name__)

MOST_DEVICES = 200_000
LONGEST_ROUND = 30 * SECOND
_BATCH = 100_000  # nodes
_ARRAYS = ("readings", "read_at", "marks")


def fibres_between(devices: Sequence[str], topology: Sequence[tuple[str, str]]) -> Index:
    """[2, count]. A name in the topology is a device in any letter case, or else all the ports of one."""
    ports: dict[str, list[int]] = defaultdict(list)
    for number, device in enumerate(devices):
        parts = device.casefold().split("/")
        for length in range(1, len(parts)):
            ports["/".join(parts[:length])].append(number)
    named = ports | {device.casefold(): [number] for number, device in enumerate(devices)}
    onward: dict[str, list[str]] = defaultdict(list)
    for start, end in topology:
        onward[start.casefold()].append(end.casefold())
    fibres: set[tuple[int, int]] = set()
    for start in named.keys() & onward.keys():
        # Light passes through what reports nothing, such as a patch panel.
        waiting, passed = list(onward[start]), {start}
        for end in (end for end in waiting if end not in passed):
            passed.add(end)
            waiting += () if end in named else onward.get(end, ())
            fibres.update(product(named[start], named.get(end, ())))
    return np.array(sorted(fibres), np.intp).reshape(-1, 2).T


class Polling:
    """A round ends where a device repeats a measure. A device that it lacks keeps its latest readings."""

    def __init__(self, site: str, windowing: Windowing) -> None:
        self.site = site
        self.windowing = windowing
        self.panes = Panes(replace(windowing, window=1, step=1))
        self.exporters = Silences(site, round(windowing.silence * SECOND))
        self.devices: list[str] = []
        self.baselines = Baselines.empty()
        self.readings = np.zeros((len(MEASURES), 0))
        self.read_at, self.marks = np.zeros(0, np.int64), np.zeros(0, np.int8)
        self.unfinished: list[pl.DataFrame] = []  # the readings of the round that is still open
        self._numbers: dict[str, int] = {}
        self._fibres = np.zeros((2, 0), np.intp)
        self._limits = limits_of(windowing.limits)

    def add(self, readings: pl.DataFrame) -> None:
        self.panes.add(readings)

    def advance(self, watermark: int, may_go_back: bool = True) -> Iterator[Rounds]:
        if may_go_back and self.panes.went_back(watermark):
            yield from self._rounds(END_OF_TIME)
            self.panes.oldest_open = None
            self.exporters.end()
            self.read_at[:] = 0
        for closed in chain(self.panes.close(watermark), self.panes.shed()):
            self.unfinished.append(closed.select("end", "device", "attack", *MEASURES))
        yield from self._rounds(watermark // SECOND * SECOND)

    def _rounds(self, complete: int) -> Iterator[Rounds]:
        """Every reading before `complete` has come."""
        if not self.unfinished:
            return
        table = pl.concat(self.unfinished).sort("end", "device", maintain_order=True)
        times, names, values = (
            table["end"].to_numpy(),
            table["device"].to_list(),
            table.select(MEASURES).to_numpy().T.astype(np.float64),
        )
        with np.errstate(divide="ignore"):  # a BER of 0 is a receiver that counts nothing
            values[BER] = np.where(values[BER] > 0, np.log10(values[BER]).clip(-15), np.nan)
        marks = table["attack"].cast(pl.Int8).fill_null(UNLABELLED).to_numpy()
        # For each reading, the time of the last that gave one of its measures.
        repeats = (
            table.select(
                pl.max_horizontal(
                    pl.when(pl.col(m).is_not_null()).then(
                        pl.when(pl.col(m).is_not_null()).then("end").shift().forward_fill().over("device")
                    )
                    for m in MEASURES
                )
            )
            .to_series()
            .fill_null(-END_OF_TIME)
            .to_numpy()
        )
        closes = np.minimum.accumulate(
            np.where(repeats < times, times, END_OF_TIME)[np.argsort(repeats)][::-1]
        )[::-1]
        repeated, closes = np.sort(repeats), np.append(closes, END_OF_TIME)

        start = 0
        batch: list[tuple[Any, ...]] = []
        while start < len(times):
            limit = min(closes[np.searchsorted(repeated, times[start])], times[start] + LONGEST_ROUND)
            if limit > complete:
                break
            stop = int(np.searchsorted(times, limit))
            if new := [name for name in dict.fromkeys(names[start:stop]) if name not in self._numbers]:
                yield from self._batch(batch)
                self._forget(int(times[start]), names[start:stop])
                self._admit(new)
            devices = np.array([self._numbers.get(name, -1) for name in names[start:stop]])
            batch.append(self._round(devices, times[start:stop], values[:, start:stop], marks[start:stop]))
            start = stop
            if len(batch) * len(self.devices) >= _BATCH:
                yield from self._batch(batch)
        yield from self._batch(batch)
        self.unfinished = [table[start:]] if start < len(times) else []

    def _forget(self, now: int, present: list[str]) -> None:
        """Names that come and go must not make every later round larger."""
        keep = self.exporters.awaits(now) | np.isin(self.devices, present)
        if not keep.all():
            self._fibres = (np.cumsum(keep) - 1)[self._fibres[:, keep[self._fibres].all(0)]]
            self.devices = list(compress(self.devices, keep))
            self.baselines.keep(keep)
            self.exporters.keep(keep)
            vars(self).update({name: getattr(self, name)[..., keep] for name in _ARRAYS})

    def _admit(self, new: list[str]) -> None:
        if len(self.devices) + len(new) > MOST_DEVICES:
            log.error(
                "site %r has more than %d devices; the readings of further ones are not scored",
                self.site,
                MOST_DEVICES,
            )
            new = new[: MOST_DEVICES - len(self.devices)]
        self.devices = self.devices + new
        self.baselines.grow(len(new))
        self.readings = np.pad(self.readings, [(0, 0), (0, len(new))], constant_values=np.nan)
        self.read_at, self.marks = np.pad(self.read_at, (0, len(new))), np.pad(self.marks, (0, len(new)))
        self._connect()

    def _connect(self) -> None:
        self._numbers = {name: number for number, name in enumerate(self.devices)}
        fibres = fibres_between(self.devices, self.windowing.topology)
        # A span that has got other fibres has another loss.
        changed = set(map(tuple, fibres.T.tolist())) ^ set(map(tuple, self._fibres.T.tolist()))
        self.baselines.count[SPAN, [end for _, end in changed]] = 0
        self._fibres = fibres

    def _round(
        self, devices: Index, times: NDArray[np.int64], values: NDArray[Any], marks: NDArray[np.int8]
    ) -> tuple[Any, ...]:
        start, end = int(times[0]), int(times[-1])
        current = (devices >= 0) & (times >= self.read_at[devices])  # a late reading is out of date
        devices, times, values, marks = devices[current], times[current], values[:, current], marks[current]
        fresh = np.zeros((GAIN + 1, len(self.devices)), bool)
        measure, row = np.nonzero(~np.isnan(values))
        self.readings[measure, devices[row]], fresh[measure, devices[row]] = values[measure, row], True
        fresh[SPAN], fresh[GAIN] = fresh[IN], fresh[IN] | fresh[OUT]
        elapsed = end - self.read_at
        self.read_at[devices], self.marks[devices] = times, marks
        self.exporters.observe(self.devices, np.unique(devices), end)
        # What a silent device last said no longer holds.
        awake = np.where(self.exporters.silent == 0, self.readings, np.nan)
        features = self.baselines.observe(
            signals_of(awake, self._fibres),
            fresh,
            elapsed,
            end,
            self._limits,
            round(self.windowing.rebase_after * SECOND),
        )
        return (
            start,
            end + 1,
            features,
            self.read_at.copy(),
            self.baselines.off_since,
            self.baselines.span_off,
            self.marks.copy(),
        )

    def _batch(self, batch: list[tuple[Any, ...]]) -> Iterator[Rounds]:
        if batch:
            starts, ends, *columns = zip(*batch, strict=True)
            batch.clear()
            joined = (np.concatenate(column, -1) for column in columns)
            yield Rounds(self.site, np.array(starts), np.array(ends), self.devices, self._fibres, *joined)

    def snapshot(self) -> dict[str, Any]:
        kept = {
            name: getattr(self, name)
            for name in ("devices", "baselines", "unfinished", "exporters", *_ARRAYS)
        }
        return kept | {"fibres": self._fibres}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in ("devices", "unfinished", *_ARRAYS)})
        self.baselines, self._fibres = Baselines(**state["baselines"]), state["fibres"]
        self.exporters = Silences(**state["exporters"] | {"patience": self.exporters.patience})
        self._connect()

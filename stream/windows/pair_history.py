"""What each client and server have had to do with each other, in a table of bounded size.

Time is counted in the site's windows. Many windows are taken in one pass: their pairs are sorted by key, so
that each pair's appearances stand in a row, with the table's entry as the one before the first.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..addresses import Addresses
from ..settings import Windowing
from .grouping import take_from_both

MOST_PAIRS = 500_000
_FORGET_AFTER = 150  # window lengths unseen
_SETTLING = 10  # window lengths: a pair that is first seen so early was there before we began to watch
_TOLERANCE = 0.25  # of a gap or a size, against the one before

Values = NDArray[Any]
# The table's columns.
_CLOCK, _TIME, _WINDOWS, _TOTAL, _GAP, _SIZE, _STREAK, _BORN = range(8)


@dataclass(frozen=True)
class Sightings:
    """One row for each pair in each window, in the order of the windows."""

    key: NDArray[np.uint64]
    window: Values  # counted from 0
    time: Values  # of the latest connection's start, in seconds
    connections: Values
    size: Values  # bytes a connection; 0 if unknown

    def take(self, rows: Values | slice) -> "Sightings":
        return Sightings(*(getattr(self, field.name)[rows] for field in fields(self)))


def pair_keys(addresses: Addresses, pairs: Values) -> Values:
    """A 64-bit digest of each (client, server). Two of a full table's share one with odds of 1 in 10^8."""

    def mixed(values: Values) -> Values:
        values = (values ^ values >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        values = (values ^ values >> 27) * np.uint64(0x94D049BB133111EB)
        return np.asarray(values ^ values >> 31)

    host = mixed(mixed(addresses[:, 0]) + addresses[:, 1])
    keys: Values = mixed(host + np.uint64(1))[pairs[0]] + host[pairs[1]]
    return keys


class PairHistory:
    """A full table first forgets the pairs that were seen only once, so a flood evicts no regular."""

    def __init__(self, windowing: Windowing) -> None:
        self._overlap = windowing.length / windowing.stride
        self.clock = 0
        self.keys = np.empty(0, np.uint64)  # sorted
        self.table = np.empty((8, 0))

    def observe(self, seen: Sightings, windows: int) -> Values:
        """Remember the sightings. Returns [3, sightings]:

        how many earlier windows had the pair; the log of its connections over its usual; and, for a pair
        that appeared while we watched, how many times in a row it has kept its pace and size.
        """
        # What is forgotten must not depend on how many windows came together.
        cuts = np.array([0, len(seen.key)])
        if len(self.keys) + len(seen.key) > MOST_PAIRS:
            cuts = np.searchsorted(seen.window, np.arange(windows + 1))
        found = [self._observe(seen.take(slice(*cuts[part : part + 2]))) for part in range(len(cuts) - 1)]
        self.clock += windows
        return np.concatenate(found, 1)

    def _observe(self, seen: Sightings) -> Values:
        order = np.argsort(seen.key, kind="stable" if seen.window[0] != seen.window[-1] else None)
        seen = seen.take(order)
        first = np.append(True, seen.key[1:] != seen.key[:-1])
        place = np.searchsorted(self.keys, seen.key)
        known = first & (self.keys.take(place, mode="clip") == seen.key if len(self.keys) else False)
        stored = self.table.take(place[known], 1)
        later = np.flatnonzero(~first)
        now = np.empty((len(self.table), len(order)))

        def before(column: int) -> Values:
            values = np.zeros(len(order))
            values[known], values[later] = stored[column], now[column, later - 1]
            return values

        def accumulate(column: int, values: Values, restart: Values) -> None:
            """Each row's value plus the pair's total before it, except where it restarts."""
            now[column] = values
            now[column, known] += stored[column] * ~restart[known]
            if len(later):
                total = np.cumsum(now[column])
                begin = np.maximum.accumulate(np.arange(len(order)) * (first | restart))
                now[column] = total - total[begin] + now[column, begin]

        now[_CLOCK], now[_TIME], now[_SIZE] = seen.window + self.clock, seen.time, seen.size
        new = (first & ~known) | (now[_CLOCK] - before(_CLOCK) > _FORGET_AFTER * self._overlap)
        level = np.log1p(seen.connections)
        accumulate(_WINDOWS, np.ones(len(order)), new)
        accumulate(_TOTAL, level, new)
        accumulate(_BORN, now[_CLOCK] * new, new)

        # Overlapping windows show a connection more than once. Its gap then stands.
        elapsed = (seen.time - before(_TIME)) * ~new
        moved = new | (elapsed != 0)
        accumulate(_GAP, elapsed / np.maximum(seen.connections, 1), moved)
        even = ~new & _near(now[_GAP], before(_GAP)) & _near(seen.size, before(_SIZE))
        accumulate(_STREAK, moved & even, moved & ~even)

        earlier = now[_WINDOWS] - 1
        found = np.empty((3, len(order)), np.float32)
        found[:, order] = (
            earlier / self._overlap,
            level - (now[_TOTAL] - level) / np.maximum(earlier, 1),
            now[_STREAK] * (now[_BORN] >= _SETTLING * self._overlap),
        )
        self._store(seen.key, now, np.append(first[1:], True), place[known])
        return found

    def _store(self, keys: NDArray[np.uint64], rows: Values, last: Values, outdated: Values) -> None:
        """`last` marks the rows to keep, and `outdated` lists the table's entries that they replace."""
        keep = np.concatenate([np.ones(len(self.keys), bool), last])
        keep[outdated] = False
        clock, windows = (np.concatenate([self.table[row], rows[row]]) for row in (_CLOCK, _WINDOWS))
        away = rows[_CLOCK].max() - clock
        keep &= away <= _FORGET_AFTER * self._overlap
        if np.count_nonzero(keep) > MOST_PAIRS:
            # Whole cohorts go, so that no address decides who stays.
            rank = away.astype(np.intp) + (windows <= self._overlap) * (
                int(_FORGET_AFTER * self._overlap) + 1
            )
            keep &= rank < np.searchsorted(np.bincount(rank[keep]).cumsum(), MOST_PAIRS, "right")
        kept = np.flatnonzero(keep)
        keys = np.concatenate([self.keys, keys])[kept]
        order = np.argsort(keys, kind="stable")  # a merge of two sorted runs
        self.keys, self.table = keys[order], take_from_both(self.table, rows, kept[order])


def _near(values: Values, others: Values) -> Values:
    near: Values = np.abs(values - others) <= _TOLERANCE * others
    return near

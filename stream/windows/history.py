"""Each host's recent past, in a table of bounded size. Time is counted in the site's windows."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..addresses import Addresses, sortable, within
from ..settings import Windowing
from .grouping import Index
from .vocabulary import COLUMN, TRACKED

MOST_HOSTS = 500_000  # of local hosts, and as many again of others
_HALF_LIVES = np.array([3, 24], np.float32)  # in window lengths: "lately" and "usually"
_FORGET_AFTER = 150  # window lengths unseen
_FORGET_PASSERS_AFTER = 30  # for hosts seen only once, as a spoofed source is
_SWEEP_EVERY = 8  # windows

_TRACKED = [COLUMN[name] for name in TRACKED]
_RISES = [COLUMN[f"{name}_rise"] for name in TRACKED]
_SEEN = [COLUMN["seen_lately"], COLUMN["seen_usually"]]
# A host's row: decayed counts of its windows (one for each half-life), decayed means, and a
# decayed count of the peers that were new to it.
_CLIENT, _MEANS, _NOVELTY = 2, slice(3, -1), -1
_DECAYED, _AVERAGED = np.array([0, 1, _NOVELTY]), slice(_CLIENT, -1)


class History:
    """A full table admits no newcomer, so a flood cannot push out a host that is already known."""

    def __init__(self, windowing: Windowing) -> None:
        self._local_nets = windowing.local_nets
        self._overlap = windowing.length / windowing.stride
        self.clock = 0
        self.keys = np.empty(0, "S16")  # sorted
        self.last_seen = np.empty(0, np.int64)
        self.local = np.empty(0, bool)
        self.rows = np.empty((0, 4 + len(TRACKED)), np.float32)

    def observe(self, addresses: Addresses, features: NDArray[np.float32], first_node: Index) -> None:
        """Write some windows' history features into `features` [features, nodes], and remember them."""
        if len(self.keys) + len(addresses) <= MOST_HOSTS:
            self._observe(addresses, features, first_node)
            return
        # Who is admitted must not depend on how many windows came together.
        for start, stop in pairwise(first_node.tolist()):
            self._observe(addresses[start:stop], features[:, start:stop], np.array([0, stop - start]))

    def _observe(self, addresses: Addresses, features: NDArray[np.float32], first_node: Index) -> None:
        clock = np.arange(self.clock, self.clock + len(first_node) - 1).repeat(np.diff(first_node))
        # Sorted, each host's appearances stand in a row.
        order = np.argsort(addresses[:, 1], kind="stable" if len(first_node) > 2 else None)
        order = order[np.argsort(addresses[order, 0], kind="stable")]
        ranked = addresses.take(order, 0)
        first = np.append(True, (ranked[1:, 0] != ranked[:-1, 0]) | (ranked[1:, 1] != ranked[:-1, 1]))
        distinct = ranked.compress(first, 0)
        keys, local = sortable(distinct), within(distinct, self._local_nets)
        place = np.searchsorted(self.keys, keys)
        known = self.keys.take(place, mode="clip") == keys if len(self.keys) else np.zeros(len(keys), bool)
        slots = place[known]

        host, before = np.empty_like(order), np.empty_like(clock)
        host[order], before[order] = np.cumsum(first) - 1, np.roll(clock[order], 1)
        before[order[first]] = self.clock
        before[order[first][known]] = self.last_seen[slots]
        rows = np.zeros((len(keys), self.rows.shape[1]), np.float32)
        rows[known] = self.rows.take(slots, 0)
        self._follow(rows, host, local[host], clock, before, features, first_node)

        last_seen = clock[order[np.append(first[1:], True)]]
        self.rows[slots], self.last_seen[slots] = rows.compress(known, 0), last_seen[known]
        if len(new := self._admitted(~known, local, order[first])):
            at = place[new]
            self.keys = np.insert(self.keys, at, keys[new])
            self.last_seen = np.insert(self.last_seen, at, last_seen[new])
            self.local = np.insert(self.local, at, local[new])
            self.rows = np.insert(self.rows, at, rows[new], 0)
        swept, self.clock = self.clock // _SWEEP_EVERY, int(clock[-1]) + 1
        if self.clock // _SWEEP_EVERY > swept:
            self._sweep()

    def _follow(
        self,
        rows: NDArray[np.float32],
        host: Index,
        local: NDArray[np.bool_],
        clock: Index,
        before: Index,
        features: NDArray[np.float32],
        first_node: Index,
    ) -> None:
        """Bring `rows` through the windows. `before` is the clock at which a node's host was last seen."""
        rate = np.float32(np.log(2) / self._overlap) / _HALF_LIVES[:, None]
        fading = np.exp(-rate * (clock - before).astype(np.float32))[[0, 1, 0]]
        gained = np.ones_like(fading)
        gained[2] = np.fmax(features[COLUMN["out_new_pairs"]] * features[COLUMN["out_peers"]], 0)
        present = np.concatenate([[features[COLUMN["out_flows"]] > 0], np.log1p(features[_TRACKED])])
        has, values = ~np.isnan(present), np.nan_to_num(present)
        away = self._away(clock, before)
        gone = away > _FORGET_PASSERS_AFTER  # if it was a passer
        returning = np.logical_or.reduceat(gone, first_node[:-1]).tolist()

        now, past = rows.T.copy(), np.empty((rows.shape[1], len(host)), np.float32)
        for (start, stop), any_gone in zip(pairwise(first_node.tolist()), returning, strict=True):
            own = now.take(host[start:stop], 1)
            if any_gone:
                own *= ~self._forgotten(away[start:stop], own[1], local[start:stop])
            past[:, start:stop] = own
            own[_DECAYED] = own[_DECAYED] * fading[:, start:stop] + gained[:, start:stop]
            own[_AVERAGED] += (values[:, start:stop] - own[_AVERAGED]) * has[:, start:stop] / own[1]
            now[:, host[start:stop]] = own
        rows[:] = now.T

        later = slice(0 if self.clock else first_node[1], None)  # the very first window has no past
        past, fading = past[:, later], fading[:, later]
        elapsed = clock[later].astype(np.float32)
        features[_SEEN, later] = past[:2] * fading[:2] * np.expm1(rate) / -np.expm1(-rate * elapsed)
        features[COLUMN["client_usually"], later] = past[_CLIENT]
        features[COLUMN["out_new_lately"], later] = past[_NOVELTY] * fading[2] + gained[2, later]
        features[_RISES, later] = np.exp(present[1:, later] - past[_MEANS])

    def _admitted(self, new: NDArray[np.bool_], local: NDArray[np.bool_], node: Index) -> Index:
        """The new hosts that there is room for, taken in the order of their nodes."""
        for kind in (True, False) if len(self.keys) + len(new) > MOST_HOSTS else ():
            room, waiting = (
                MOST_HOSTS - np.count_nonzero(self.local == kind),
                np.flatnonzero(new & (local == kind)),
            )
            new[waiting[np.argsort(node[waiting])[room:]]] = False
        return np.flatnonzero(new)

    def _away(self, clock: Index | int, last_seen: Index) -> NDArray[np.float64]:
        """In window lengths, as of the last sweep."""
        return (clock // _SWEEP_EVERY * _SWEEP_EVERY - last_seen) / self._overlap

    def _forgotten(
        self, away: NDArray[np.float64], count: NDArray[np.float32], local: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        return away > np.where((count <= self._overlap) & ~local, _FORGET_PASSERS_AFTER, _FORGET_AFTER)

    def _sweep(self) -> None:
        keep = ~self._forgotten(self._away(self.clock, self.last_seen), self.rows[:, 1], self.local)
        self.keys, self.last_seen = self.keys[keep], self.last_seen[keep]
        self.local, self.rows = self.local[keep], self.rows[keep]

"""Each host's recent past, in a table of bounded size. Time is counted in the site's windows."""

import numpy as np
from numpy.typing import NDArray

from ..addresses import Addresses, sortable, within
from ..settings import Windowing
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
_COUNTS, _CLIENT, _MEANS, _NOVELTY = slice(0, 2), 2, slice(3, -1), -1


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

    def observe(self, addresses: Addresses, features: NDArray[np.float32]) -> None:
        """Write one window's history features into `features` [features, hosts], then remember the window."""
        order = np.argsort(addresses[:, 1])
        order = order[np.argsort(addresses[order, 0], kind="stable")]
        keys = sortable(addresses[order])
        place = np.empty(len(keys), np.intp)
        place[order] = sorted_place = np.searchsorted(self.keys, keys)
        known = np.zeros(len(keys), bool)
        if len(self.keys):
            known[order] = self.keys.take(sorted_place, mode="clip") == keys
        slots = place[known]

        rows = np.zeros((len(keys), self.rows.shape[1]), np.float32)
        rows[known] = self.rows.take(slots, 0)
        past = rows.T.copy()
        away = np.zeros(len(keys), np.float32)
        away[known] = self.clock - self.last_seen[slots]
        rate = np.float32(np.log(2) / self._overlap) / _HALF_LIVES[:, None]
        fading = np.exp(-rate * away)
        past[_COUNTS] *= fading
        met = features[COLUMN["out_new_pairs"]] * features[COLUMN["out_peers"]]
        past[_NOVELTY] = past[_NOVELTY] * fading[0] + np.nan_to_num(met)
        present = np.log1p(features[_TRACKED])
        if self.clock:
            features[_SEEN] = past[_COUNTS] * np.expm1(rate) / -np.expm1(-rate * self.clock)
            features[COLUMN["client_usually"]] = past[_CLIENT]
            features[COLUMN["out_new_lately"]] = past[_NOVELTY]
            features[_RISES] = np.exp(present - past[_MEANS])

        past[_COUNTS] += 1
        past[_CLIENT] += ((features[COLUMN["out_flows"]] > 0) - past[_CLIENT]) / past[1]
        past[_MEANS] += np.nan_to_num(present - past[_MEANS]) / past[1]
        self.rows[slots] = past.T[known]
        self.last_seen[slots] = self.clock
        if not known.all():
            self._admit(addresses, order, place, ~known, past.T)
        self.clock += 1
        if self.clock % _SWEEP_EVERY == 0:
            self._sweep()

    def _admit(
        self,
        addresses: Addresses,
        order: NDArray[np.intp],
        place: NDArray[np.intp],
        new: NDArray[np.bool_],
        rows: NDArray[np.float32],
    ) -> None:
        local = within(addresses, self._local_nets)
        if len(self.keys) + len(new) > MOST_HOSTS:
            for kind in (True, False):
                room = MOST_HOSTS - int(np.count_nonzero(self.local == kind))
                new[np.flatnonzero(new & (local == kind))[room:]] = False
        admitted = order[new[order]]
        at = place[admitted]
        self.keys = np.insert(self.keys, at, sortable(addresses[admitted]))
        self.last_seen = np.insert(self.last_seen, at, self.clock)
        self.local = np.insert(self.local, at, local[admitted])
        self.rows = np.insert(self.rows, at, rows[admitted], 0)

    def _sweep(self) -> None:
        away = (self.clock - self.last_seen) / self._overlap
        passer = (self.rows[:, 1] <= self._overlap) & ~self.local
        keep = away <= np.where(passer, _FORGET_PASSERS_AFTER, _FORGET_AFTER)
        self.keys, self.last_seen = self.keys[keep], self.last_seen[keep]
        self.local, self.rows = self.local[keep], self.rows[keep]

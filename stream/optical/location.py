"""Makes one fault of the devices that see it, and puts it on the most upstream of them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..flows import SECOND
from ..windows.grouping import Index
from .features import BER, CHANGE, EXCESS, IN, LEVEL, OSNR, OUT, PAST_LIMIT, RECEIVER, ROUNDS_OFF, SPAN, Q
from .rounds import Rounds

_TOGETHER = 15 * SECOND  # without a topology, faults that begin so close are taken for one
_LOST = 15.0  # dB
_NEARLY_DARK = 3.0  # dB above the floor


@dataclass(frozen=True)
class Fault:
    device: int
    name: str
    score: float
    kind: str
    seen_by: list[int] = field(default_factory=list)  # the other flagged devices that it explains
    technique: None = None


class Locator:
    def __init__(self, rounds: Rounds) -> None:
        import networkx as nx  # slow to import, and flows do without it

        self._rounds = rounds
        self.graph: nx.DiGraph[int] = nx.DiGraph()
        self.graph.add_nodes_from(range(len(rounds.devices)))
        self.graph.add_edges_from(rounds.fibres.T.tolist())
        self._upstream = partial(nx.ancestors, self.graph)

    def faults(self, index: int, flagged: Index, scores: np.ndarray, recent: Collection[int]) -> list[Fault]:
        """`recent` devices were named a moment ago: what lies downstream may recover later."""
        own = self._rounds.of_round(index)
        self._features, self._read_at = self._rounds.features[:, own], self._rounds.read_at[own]
        self._off_since, suspects = self._rounds.off_since[own], set(flagged.tolist())
        self._span_off = self._rounds.span_off[own]
        loose = {device for device in suspects if not self.graph.degree[device]}
        roots = self._by_topology(suspects - loose, recent) | self._by_onset(loose, recent)
        return [
            Fault(
                root,
                self._rounds.devices[root],
                float(scores[own][[root, *seen]].max()),
                self._kind(root if root in suspects else seen[0]),
                seen,
            )
            for root, seen in roots.items()
            if root in recent or self._is_sure(root, seen)
        ]

    def _moved(self, signal: int, device: int) -> bool:
        return bool(abs(self._features[EXCESS][signal, device]) > 1)

    def _passes_on(self, device: int) -> bool:
        """A receiver ends the light's path. What it sends is its own."""
        return not self._features[RECEIVER, device]

    def downstream(self, device: int) -> list[int]:
        """All that its light reaches, nearest first."""
        found = dict.fromkeys(
            self.graph.successors(device) if self._passes_on(device) or self._moved(OUT, device) else ()
        )
        waiting = list(found)
        for node in filter(self._passes_on, waiting):
            new = [after for after in self.graph.successors(node) if after not in found]
            found |= dict.fromkeys(new)
            waiting += new
        return [node for node in waiting if node != device]

    def _by_topology(self, suspects: set[int], recent: Collection[int]) -> dict[int, list[int]]:
        reach = {device: set(self.downstream(device)) & suspects for device in {*suspects, *recent}}
        explained: set[int] = set()
        # In a ring each of them reaches the others. The one whose own span has changed is the first.
        for device in sorted(
            reach, key=lambda d: (not self._moved(SPAN, d), -len(reach[d]), self._off_since[d], d)
        ):
            if device not in explained or self._has_own_cause(device, recent):
                explained |= reach[device]
        roots = sorted(d for d in suspects if d not in explained or self._has_own_cause(d, recent))
        return self._with_common_causes({root: sorted(reach[root] - set(roots)) for root in roots}, suspects)

    def _has_own_cause(self, device: int, recent: Collection[int]) -> bool:
        """Its span's loss has changed. One reading can show that only as the ends were read out of step."""
        change = self._features[CHANGE, device]
        if not (self._moved(SPAN, device) and self._moved(IN, device) and change[SPAN] * change[IN] < 0):
            return False
        steady = not any(self._moved(OUT, before) for before in self.graph.predecessors(device))
        is_new = self._features[ROUNDS_OFF, device] == 1 and self._is_sure(device, [])
        return bool(device in recent or self._span_off[device] > 1 or (is_new and steady))

    def _with_common_causes(self, roots: dict[int, list[int]], suspects: set[int]) -> dict[int, list[int]]:
        """Receivers that all lose quality, behind amplifiers that do not measure it, share one fault."""
        for receiver in [root for root in roots if not self._passes_on(root) and not self._moved(IN, root)]:
            node, passed, shared = receiver, {receiver}, [receiver]
            while receiver in roots and self.graph.in_degree[node] == 1:
                (node,) = self.graph.predecessors(node)
                if node in passed or not self._passes_on(node):
                    break
                passed.add(node)
                ends = self._fed_only_by(node)
                if not (np.abs(self._features[EXCESS][[OSNR, BER, Q]][:, ends]) > 0.5).any(0).all():
                    break
                if len(ends) > len(shared):
                    shared, cause = ends, node
            if len(shared) > 1:
                roots = {root: seen for root, seen in roots.items() if root not in shared} | {
                    cause: [end for end in shared if end in suspects]
                }
        return roots

    def _fed_only_by(self, device: int) -> list[int]:
        """The receivers that its light reaches without being joined by any other."""
        reached = [device]
        for node in filter(self._passes_on, reached):
            reached += (
                after
                for after in self.graph.successors(node)
                if self.graph.in_degree[after] == 1 and after != device
            )
        return [node for node in reached if not self._passes_on(node)]

    def _by_onset(self, loose: set[int], recent: Collection[int]) -> dict[int, list[int]]:
        groups: list[list[int]] = []
        for device in sorted(loose, key=lambda device: (self._off_since[device], device)):
            if not groups or self._off_since[device] - self._off_since[groups[-1][0]] > _TOGETHER:
                groups.append([])
            groups[-1].append(device)
        power = np.fmax.reduce(np.abs(self._features[CHANGE][[IN, OUT]]), initial=0)
        roots = {}
        for members in groups:
            root = max(
                members,
                key=lambda device: (
                    device in recent and self._moved(IN, device),
                    power[device].round(),
                    device in recent,
                    -device,
                ),
            )
            # Quality alone may be the echo of a fault that has just cleared, or has come back since.
            echo = any(not 0 < self._off_since[other] < self._off_since[root] for other in recent)
            if root in recent or not echo or self._moved(IN, root) or self._moved(OUT, root):
                roots[root] = [device for device in members if device != root]
        return roots

    def _is_sure(self, device: int, seen: list[int]) -> bool:
        """One reading is enough for a change of power, unless what lies upstream has yet to be read again."""
        rounds_off = self._features[ROUNDS_OFF]
        readings = rounds_off[[device, *seen]].max()
        is_power = self._moved(IN, device) or self._moved(OUT, device)
        if readings == 2 and not is_power:  # quality that has just moved upstream may prove the cause
            return not (rounds_off[list(self._upstream(device))] == 1).any()
        if readings > 1 or not self._off_since[[device, *seen]].any():
            return True
        before = [d for d in self.graph.predecessors(device) if not np.isnan(self._features[LEVEL][OUT, d])]
        return is_power and bool((self._read_at[before] >= self._read_at[device]).all())

    def _kind(self, device: int) -> str:
        change, level = self._features[CHANGE, device], self._features[LEVEL, device]
        for signal in (IN, OUT):
            if self._moved(signal, device):
                lost = change[signal] <= -_LOST or level[signal] <= _NEARLY_DARK
                return "excess_power" if change[signal] > 0 else "loss_of_signal" if lost else "added_loss"
        if any(self._moved(signal, device) for signal in (OSNR, BER, Q)):
            return "degradation"
        return "past_limit" if self._features[PAST_LIMIT, device] > 1 else "anomaly"

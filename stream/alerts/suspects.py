"""Decides whom to name in each window: the hosts over the threshold, or the target that many share."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..addresses import is_host, prefix_text, prefixes, to_text
from ..windows.graphs import Graphs
from ..windows.grouping import Index, group
from ..windows.vocabulary import COLUMN
from .alert import Role
from .allowlist import Allowlist
from .incidents import Key
from .kinds import KINDS, REFLECTION, TECHNIQUES, kinds_of

CONVERGING = 20  # sources in one window
_DEVOTED = 0.8  # the share of a source's connections that makes it one of them
_SPREAD = 8  # hosts of a prefix that make the prefix the target
_ANOMALY = KINDS.index("anomaly")


@dataclass(frozen=True)
class Suspect:
    node: int  # for a prefix, its host with the most sources
    name: str
    role: Role
    score: float
    kind: str
    sources: Index  # the flagged hosts that it stands for
    pattern: str | None = None  # of a flood on a target: "spoofed", "reflected", "prefix" or "distributed"

    @property
    def technique(self) -> str | None:
        return REFLECTION if self.pattern == "reflected" else TECHNIQUES[self.kind]


@dataclass
class Suspects:
    """The flagged hosts of some windows."""

    graphs: Graphs
    scores: NDArray[np.float64]
    threshold: float
    allowlist: Allowlist = field(default_factory=Allowlist)
    suppressed: Counter[str] = field(default_factory=Counter)  # hosts in windows, by kind

    def __post_init__(self) -> None:
        graphs = self.graphs
        self._window = graphs.window
        nodes = np.flatnonzero((self.scores >= self.threshold) & graphs.senders)
        self._kinds = np.full(len(self.scores), _ANOMALY)
        for start in range(0, len(nodes), 100_000):
            some = nodes[start : start + 100_000]
            self._kinds[some] = kinds_of(graphs.features[:, some], graphs.length / 1e6)
        self._nodes = nodes[~self._allowed(nodes, self._kinds[nodes])]
        self._cuts = np.searchsorted(self._nodes, graphs.first_node).tolist()
        self._host, self._prefix = _aims(graphs, self._nodes) if len(self._nodes) else (nodes, nodes)

    def _allowed(self, nodes: Index, kinds: Index, bits: int = 128) -> NDArray[np.bool_]:
        graphs = self.graphs
        covered = self.allowlist.covers(
            graphs.site, graphs.addresses[nodes], kinds, graphs.starts[self._window[nodes]], bits
        )
        self.suppressed.update(
            {KINDS[kind]: int(n) for kind, n in enumerate(np.bincount(kinds[covered])) if n}
        )
        return covered

    def of_window(self, index: int, besieged: Container[Key] = ()) -> dict[Key, Suspect]:
        """`besieged` holds the open incidents. A few stragglers of a flood belong to its target's."""
        own = slice(self._cuts[index], self._cuts[index + 1])
        if own.start == own.stop:
            return {}
        nodes, host, prefix = self._nodes[own], self._host[own], self._prefix[own]
        left, real = np.ones(len(nodes), bool), is_host(self.graphs.addresses[nodes])
        found = []
        for rows in _by_aim(prefix, left):
            aims = np.where(host[rows] < 0, prefix[rows], host[rows])
            targets, which, counts = np.unique(aims, return_inverse=True, return_counts=True)
            # A host that draws far more than its share is a target of its own.
            apart = counts >= max(CONVERGING, len(rows) // 4 + 1)
            rows, spread = rows[~apart[which]], np.count_nonzero(~apart) >= _SPREAD
            name, node = (
                prefix_text(self.graphs.addresses[targets[0]]),
                int(targets[(counts * ~apart).argmax()]),
            )
            if spread and len(rows) >= CONVERGING:
                found += self._target(node, name, nodes, rows, left)
            elif (name, "target") in besieged:
                found += self._target(node, name, nodes, self._few(nodes, rows), left)
        for rows in _by_aim(host, left):
            name = to_text(self.graphs.addresses[host[rows[0]]])
            if len(rows) >= CONVERGING:
                found += self._target(host[rows[0]], name, nodes, rows, left)
            else:
                # An address that no host can have is forged, so only its target can be named.
                forged = rows[~real[rows] & (self._kinds[nodes[rows]] != _ANOMALY)]
                few = self._few(nodes, rows) if (name, "target") in besieged else forged
                found += self._target(host[rows[0]], name, nodes, np.union1d(few, forged), left)
        for node in nodes[left & real].tolist():
            name, kind = to_text(self.graphs.addresses[node]), KINDS[self._kinds[node]]
            found.append(Suspect(node, name, "source", float(self.scores[node]), kind, np.array([node])))
        return {(suspect.name, suspect.role): suspect for suspect in found}

    def _few(self, nodes: Index, rows: Index) -> Index:
        """Those that do nothing by themselves to be named for."""
        plain: Index = rows[self._kinds[nodes[rows]] == _ANOMALY]
        return plain

    def _target(
        self, node: int, name: str, nodes: Index, rows: Index, left: NDArray[np.bool_]
    ) -> list[Suspect]:
        if not len(rows):
            return []
        # A source that stands out from the crowd keeps its own incident, so that none can hide in a flood.
        kinds = self._kinds[nodes[rows]]
        usual = int(np.bincount(kinds).argmax())
        rows = rows[(np.bincount(kinds)[kinds] >= CONVERGING) | (kinds == usual) | (kinds == _ANOMALY)]
        left[rows] = False
        sources, wide = nodes[rows], "/" in name
        kind = "flood" if usual == _ANOMALY else KINDS[usual]
        bits = 128 if not wide else 64 if ":" in name else 120
        if self._allowed(np.array([node]), np.array([KINDS.index(kind)]), bits)[0]:
            return []
        replies = self.graphs.features[COLUMN["in_unasked"], sources] > 0.5
        pattern = (
            "reflected"
            if replies.mean() > 0.5
            else "spoofed"
            if usual == _ANOMALY or len(rows) < CONVERGING
            else "distributed"
        )
        pattern = "prefix" if wide else pattern
        score = float(self.scores[sources].mean())
        return [
            Suspect(int(node), name, "target", score, kind, sources, pattern if kind == "flood" else None)
        ]


def _by_aim(aims: Index, left: NDArray[np.bool_]) -> Iterator[Index]:
    """The rows that share each aim."""
    rows = np.flatnonzero(left & (aims >= 0))
    rows = rows[np.argsort(aims[rows], kind="stable")]
    return iter(np.split(rows, np.flatnonzero(np.diff(aims[rows])) + 1) if len(rows) else ())


def _aims(graphs: Graphs, nodes: Index) -> tuple[Index, Index]:
    """The host, and the prefix, at which each node aims nearly everything, or -1. A host stands for it."""
    talks, place = graphs.conversations, np.full(len(graphs.addresses), -1)
    place[nodes] = np.arange(len(nodes))
    rows = np.flatnonzero(place[talks.opener] >= 0)
    source, target = place[talks.opener[rows]], talks.node[:, rows].sum(0) - talks.opener[rows]
    total = np.bincount(source, talks.count[rows], len(nodes))
    near = group(graphs.window[target], *prefixes(graphs.addresses[target]).T)
    aims = np.full((2, len(nodes)), -1)
    for aim, at in zip(aims, (target, target[near.first][near.of_row]), strict=True):
        pairs = group(source, at)
        who, whom = source[pairs.first], at[pairs.first]
        main = (pairs.sum(talks.count[rows]) >= _DEVOTED * total[who]) & is_host(graphs.addresses[whom])
        aim[who[main]] = whom[main]
    return aims[0], aims[1]

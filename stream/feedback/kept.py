"""Windows that are kept for verdicts to come: all behind an alert, and a sample of the others."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .. import blobs
from ..addresses import Addresses, from_text, pack
from ..optical.rounds import Rounds
from ..windows.graphs import Graphs, adjacency
from ..windows.grouping import Index

if TYPE_CHECKING:
    from ..alerts.stage import Outcome

FORMAT_VERSION = 1
MOST_NODES, MOST_EDGES = 1800, 20_000  # so that a window fits one message
_SOURCES = 50  # of a target's incident
_ROUNDS = 0.1  # the share of a small site's polling rounds that is kept
_PEERS = 40  # of each host, as the neighbourhood grows
_SMALL, _RAREST = 300, 10  # every window with so few hosts is kept, and at least one in so many of any size


@dataclass(frozen=True)
class Kept:
    """A window, or of a large one the part around its suspects. Features are as in the whole."""

    site: str
    start: int
    length: int
    addresses: Addresses
    features: NDArray[np.float32]  # [nodes, features]
    edges: NDArray[np.int16]  # [2, edges]
    senders: NDArray[np.bool_]
    incidents: dict[str, list[int]]  # each one's flagged nodes
    devices: list[str] = field(default_factory=list)  # of a polling round, whose nodes have no addresses

    @property
    def key(self) -> str:
        """The same if the window is scored again, unless other incidents come of it."""
        return sha256(
            repr((self.site, self.start, self.length, len(self.senders), sorted(self.incidents))).encode()
        ).hexdigest()

    def find(self, node: str) -> list[int]:
        """The device of that name, or the host if it sent something."""
        if self.devices or not pack(node):
            return [number for number, name in enumerate(self.devices) if name.casefold() == node.casefold()]
        return np.flatnonzero((self.addresses == from_text(node)).all(1) & self.senders).tolist()

    def dumps(self) -> bytes:
        return blobs.dumps({"format_version": FORMAT_VERSION, "window": self})

    @classmethod
    def loads(cls, value: bytes) -> "Kept":
        fields = blobs.loads(value)
        if fields["format_version"] != FORMAT_VERSION:
            raise ValueError(f"it has format {fields['format_version']}")
        return cls(**fields["window"])


def windows_to_keep(graphs: Graphs, scores: NDArray[np.float64], outcome: "Outcome") -> Iterator[Kept]:
    senders = graphs.senders
    for index, (start, hosts) in enumerate(
        zip(graphs.starts.tolist(), np.diff(graphs.first_node), strict=True)
    ):
        if index in outcome.told or _draw(start) < max(_SMALL / hosts, 1 / _RAREST):
            named = {key: sources[:_SOURCES] for key, sources in outcome.named.get(index, {}).items()}
            yield cut(graphs, index, scores, senders, named)[0]


def rounds_to_keep(rounds: Rounds, outcome: "Outcome") -> Iterator[Kept]:
    """Rounds are many and much alike, so few of the others are kept."""
    for index, start in enumerate(rounds.starts.tolist()):
        if index in outcome.told or _draw(start) < _ROUNDS / (1 + len(rounds.devices) / _SMALL):
            named = {key: nodes[:_SOURCES] for key, nodes in outcome.named[index].items()}
            seeds = np.concatenate(
                [
                    *named.values(),
                    np.random.default_rng(start % 2**32).permutation(len(rounds.devices))[:MOST_NODES],
                ]
            )
            nodes = _around(
                *adjacency(rounds.fibres, len(rounds.devices)),
                seeds if len(rounds.devices) <= MOST_NODES else seeds[: MOST_NODES // 8],
            )
            place, edges = _among(nodes, len(rounds.devices), rounds.fibres)
            features = rounds.features[:, rounds.of_round(index)][:, nodes].T
            incidents = _placed(place, named)
            parts = np.zeros((0, 2), np.uint64), features, edges, np.ones(len(nodes), bool), incidents
            yield Kept(
                rounds.site,
                start,
                int(rounds.ends[index]) - start,
                *parts,
                [rounds.devices[node] for node in nodes],
            )


def _draw(start: int) -> float:
    """From 0 to 1, and the same whenever the window is scored."""
    return zlib.crc32(start.to_bytes(8, signed=True)) / 2**32


def _placed(place: Index, named: Mapping[str, Index]) -> dict[str, list[int]]:
    """The incidents that have a node among those kept."""
    found = {key: [node for node in place[nodes].tolist() if node >= 0] for key, nodes in named.items()}
    return {key: nodes for key, nodes in found.items() if nodes}


def _among(nodes: Index, count: int, edges: Index) -> tuple[Index, NDArray[np.int16]]:
    """Each of `count` nodes' place among the chosen, or -1, and the edges between those."""
    place = np.full(count, -1)
    place[nodes] = np.arange(len(nodes))
    ends = place[edges]
    return place, ends.compress((ends >= 0).all(0), 1)[:, :MOST_EDGES].astype(np.int16)


def cut(
    graphs: Graphs,
    index: int,
    scores: NDArray[np.float64],
    senders: NDArray[np.bool_],
    named: Mapping[str, Index],
) -> tuple[Kept, Index]:
    """One window, and which nodes of `graphs` it holds."""
    first, stop = graphs.first_node[index : index + 2]
    nodes = np.arange(first, stop)
    if len(nodes) > MOST_NODES:
        random = np.random.default_rng(0)
        own = nodes[senders[nodes]]
        # The named hosts first, then the nearly flagged, which a missed attack is most likely among.
        seeds = [*(sources[:1] for sources in named.values()), *named.values()]
        seeds += [own[np.argsort(-scores[own], kind="stable")[:150]], random.choice(own, 100)]
        nodes = _around(graphs.row_starts, graphs.columns, np.concatenate(seeds))
    starts = graphs.row_starts[first : stop + 1]
    ends = np.stack(
        [np.arange(stop - first).repeat(np.diff(starts)), graphs.columns[starts[0] : starts[-1]] - first]
    )
    place, edges = _among(nodes - first, stop - first, ends.compress(ends[0] < ends[1], 1))
    incidents = _placed(place, {key: sources - first for key, sources in named.items()})
    parts = graphs.addresses[nodes], graphs.features[:, nodes].T, edges, senders[nodes]
    return Kept(graphs.site, int(graphs.starts[index]), graphs.length, *parts, incidents), nodes


def _around(row_starts: NDArray[np.int32], columns: NDArray[np.int32], seeds: Index) -> Index:
    """The seeds, then some of each one's peers, and of theirs, as far as there is room."""
    found = dict.fromkeys(seeds[:MOST_NODES].tolist())
    waiting = list(found)
    for node in waiting:
        peers = columns[row_starts[node] : row_starts[node + 1]]
        for peer in peers[:: len(peers) // _PEERS + 1].tolist():
            if len(found) == MOST_NODES:
                return np.array(list(found))
            if peer not in found:
                found[peer] = None
                waiting.append(peer)
    return np.array(list(found))

"""Lays out an alert's small graphs, from left to right: a host's neighbourhood, and a fault's fibre path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import networkx as nx

from ..plurals import counted

_BOX, _GAP = 184, 64  # the width of a node, as story.html draws it, and between two
_LONGEST = 20  # characters of a label; the whole name is in its tooltip


@dataclass(frozen=True)
class Node:
    x: int
    y: int
    name: str
    detail: str
    classes: str

    @property
    def label(self) -> str:
        """Names of one network tend to differ at their ends."""
        return self.name if len(self.name) <= _LONGEST else f"{self.name[:8]}…{self.name[9 - _LONGEST :]}"


@dataclass(frozen=True)
class Edge:
    start: Node
    end: Node
    classes: str


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    nodes: list[Node]
    edges: list[Edge]


def _drawn(graph: "nx.DiGraph[Any]", layers: Sequence[Sequence[Any]], row: int) -> Drawing:
    """networkx spaces layers, and the nodes within one, equally. Each is stretched to what labels need."""
    places = nx.multipartite_layout(nx.empty_graph(chain(*layers)), dict(enumerate(layers)))
    xs, ys = (sorted({round(float(place[axis]), 9) for place in places.values()}) for axis in (0, 1))
    rows = max(map(len, layers))
    nodes = {
        key: Node(
            _BOX // 2 + (_BOX + _GAP) * xs.index(round(float(x), 9)),
            round(row * (0.5 + (rows - 1) * (y - ys[0]) / ((ys[-1] - ys[0]) or 1))),
            **graph.nodes[key],
        )
        for key, (x, y) in places.items()
        if key in graph
    }
    edges = [Edge(nodes[start], nodes[end], **graph.edges[start, end]) for start, end in graph.edges]
    return Drawing((_BOX + _GAP) * len(layers) - _GAP, row * rows, list(nodes.values()), edges)


def neighbourhood(name: str, found: Mapping[str, Any], metapaths: Sequence[Mapping[str, Any]]) -> Drawing:
    """The host, its main peers, and theirs by type. An edge's classes say which metapaths run along it."""
    graph: nx.DiGraph[Any] = nx.DiGraph()
    own = found["type"]
    graph.add_node("host", name=name, detail=f"pseudo-type {own}", classes=f"{own} named")
    paths = [tuple(metapath["path"].split("-")) for metapath in metapaths]

    def along(*routes: tuple[str, ...]) -> str:
        return "".join(f" path-{rank}" for rank, path in enumerate(paths) if path in routes)

    peers: list[object] = []
    for number, peer in enumerate(found["peers"]):
        kind, flows = peer["type"], counted(peer["flows"], "connection")
        peers.append(number)
        graph.add_node(number, name=peer["node"], detail=f"{kind}, {flows}", classes=kind)
        # A walk can also come straight back to the host.
        routes = [(own, kind), *((own, kind, third) for third in (own, *peer["others"]))]
        graph.add_edge(
            "host", number, classes=("incoming" if peer["incoming"] else "outgoing") + along(*routes)
        )
        if others := peer["others"]:
            key = ("beyond", number)
            words = ", ".join(f"{n:,} {third}" if len(others) > 1 else third for third, n in others.items())
            classes = "group " + ("Anomaly" if "Anomaly" in others else "Normal")
            graph.add_node(
                key, name=counted(sum(others.values()), "other peer"), detail=words, classes=classes
            )
            graph.add_edge(number, key, classes=along(*((own, kind, third) for third in others)))
    for kind, count in found["more"].items():
        peers.append(kind)
        graph.add_node(kind, name=counted(count, "more peer"), detail=kind, classes=f"group {kind}")
        graph.add_edge("host", kind, classes="many" + along((own, kind), (own, kind, own)))
    beyond = [("beyond", peer) for peer in peers]  # with gaps, so that each stands level with its peer
    return _drawn(
        graph, [layer for layer in (["host"], peers, beyond) if any(map(graph.has_node, layer))], 44
    )


def fibre_path(evidence: Mapping[str, Any]) -> Drawing:
    graph: nx.DiGraph[Any] = nx.DiGraph()
    span, layers = evidence["span"], dict[int, list[str]]()
    for device in evidence["path"]:
        power, change = device["in_power"], device["change"]
        detail = "" if power is None else f"{power:.1f} dBm" + f" ({change:+.1f})" * (abs(change) >= 1)
        classes = ("Anomaly" if device["flagged"] else "Normal") + " named" * (device["hop"] == 0)
        graph.add_node(device["node"], name=device["node"], detail=detail, classes=classes)
        layers.setdefault(device["hop"], []).append(device["node"])
    hops = {device["node"]: device["hop"] for device in evidence["path"]}
    forward = set(pairwise(sorted(layers)))
    for device in evidence["path"]:
        for before in device["from"]:
            if (hops[before], device["hop"]) in forward:  # a ring's way back would cross everything
                faulty = span and span["to"] == device["node"] and before in span["from"]
                graph.add_edge(before, device["node"], classes="outgoing" + " faulty" * bool(faulty))
    return _drawn(graph, [layers[hop] for hop in sorted(layers)], 56)

"""Turns windows into the PyG graphs that models learn from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import pairwise

import numpy as np
import torch
from torch_geometric.data import Data

from ..model.endpoints import Endpoints
from ..model.neighbours import nearest
from .errors import FlowprismError
from .flows import extras_of
from .windows.flow_features import MOST_TOGETHER, describe_flows, flow_ends
from .windows.graphs import Graphs
from .windows.stage import Window
from .windows.table import Table, feature_names
from .windows.vocabulary import NAMES

MOST_NODES = 20_000_000  # host-windows or records, about 1 KB each while training
MOST_FLOWS = 300_000  # of each sort of window, about 1.5 KB each while training


@dataclass(frozen=True)
class Lessons:
    """Windows in time order. Each graph has its window's start as `time`."""

    nodes: list[Data]
    flows: list[Data] = field(default_factory=list)
    features: list[str] = field(default_factory=lambda: NAMES)  # of the nodes
    columns: list[str] = field(default_factory=list)  # where the nodes are a table's records


def host_graphs(graphs: Graphs) -> Iterator[Data]:
    """One a window."""
    features = torch.from_numpy(np.ascontiguousarray(graphs.features.T))
    labels, senders = torch.from_numpy(graphs.labels), torch.from_numpy(graphs.senders)
    rows = np.arange(len(labels)).repeat(np.diff(graphs.row_starts))
    edges = torch.from_numpy(np.stack([rows, graphs.columns]))
    for time, (start, stop) in zip(graphs.starts.tolist(), pairwise(graphs.first_node.tolist()), strict=True):
        yield Data(
            x=features[start:stop],
            edge_index=edges[:, graphs.row_starts[start] : graphs.row_starts[stop]] - start,
            y=labels[start:stop],
            sender=senders[start:stop],
            time=time,
        )


def flow_pieces(graphs: Graphs) -> Iterator[tuple[int, slice]]:
    """Each window's start and conversations. A large window comes in several pieces."""
    for time, (start, stop) in zip(graphs.starts.tolist(), pairwise(graphs.first_flow.tolist()), strict=True):
        for first in range(start, stop, MOST_TOGETHER):
            yield time, slice(first, min(first + MOST_TOGETHER, stop))


def flow_graph(graphs: Graphs, time: int, rows: slice) -> Data:
    graph = Endpoints.from_flows(*map(torch.from_numpy, flow_ends(graphs, rows)))
    return Data(
        edge_attr=torch.from_numpy(np.ascontiguousarray(describe_flows(graphs, rows).T)),
        edge_index=graph.ends,
        num_nodes=graph.nodes,
        y=torch.tensor(graphs.conversations.label[rows]),
        time=time,
    )


def record_graph(table: Table, names: list[str]) -> Data:
    features = torch.from_numpy(table.features(names))
    return Data(x=features, edge_index=nearest(features), y=torch.from_numpy(table.labels), time=table.start)


class FlowSample:
    """A random sample of bounded size from each sort of window: all benign, all attack, and mixed."""

    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._kept: dict[tuple[bool, bool], list[tuple[float, Data]]] = defaultdict(list)
        self._sizes: dict[tuple[bool, bool], int] = defaultdict(int)
        self._bars: dict[tuple[bool, bool], float] = defaultdict(float)  # the highest draw that was dropped

    def add(self, graphs: Graphs) -> None:
        for time, rows in flow_pieces(graphs):
            labels = graphs.conversations.label[rows]
            sort, draw = (bool((labels == 0).any()), bool((labels == 1).any())), self._random.random()
            if not any(sort) or draw <= self._bars[sort]:
                continue
            heappush(self._kept[sort], (draw, flow_graph(graphs, time, rows)))
            self._sizes[sort] += len(labels)
            while self._sizes[sort] > MOST_FLOWS:
                self._bars[sort], dropped = heappop(self._kept[sort])
                self._sizes[sort] -= len(dropped.y)

    def graphs(self) -> list[Data]:
        return in_time(graph for kept in self._kept.values() for _, graph in kept)


def in_time(graphs: Iterable[Data]) -> list[Data]:
    return sorted(graphs, key=lambda graph: graph.time)


def bounded(windows: Iterable[Window]) -> Iterator[Window]:
    nodes = 0
    for part in windows:
        nodes += len(part.records) if isinstance(part, Table) else part.features.shape[1]
        if nodes > MOST_NODES:
            raise FlowprismError(
                f"the windows hold more than {MOST_NODES:,} hosts or records in all, the limit for training; "
                "train on a shorter capture, or with a longer step"
            )
        yield part
    if not nodes:
        raise FlowprismError("there are no flows to train on")


def lessons_of(windows: Iterable[Window], seed: int = 0) -> Lessons:
    """From every site's windows."""
    hosts: list[Data] = []
    flows, tables = FlowSample(seed), []
    for part in bounded(windows):
        if isinstance(part, Table):
            tables.append(part)
        elif isinstance(part, Graphs):
            hosts += host_graphs(part)
            flows.add(part)
    if not tables:
        return Lessons(in_time(hosts), flows.graphs())
    names = feature_names(tables)
    return Lessons([record_graph(table, names) for table in tables], [], names, extras_of(tables[0].records))

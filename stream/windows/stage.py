"""The window stage of one site: flows and a watermark in, graphs out."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import compiled
from ..addresses import within
from ..flows import EXTRA, TELEMETRY
from ..optical.rounds import Rounds
from ..optical.stage import Polling
from ..settings import Windowing
from . import exchanges, panes
from .context import describe_new_peers, describe_pairs, describe_places, sightings
from .conversations import orient
from .exchanges import Exchanges, Nodes
from .exporters import Exporters
from .features import describe
from .graphs import Graphs, adjacency
from .grouping import load_loops, runs
from .history import History
from .pair_history import PairHistory
from .pairs import Pairs
from .panes import END_OF_TIME, Panes
from .table import Table

Window = Graphs | Table | Rounds  # what the stage gives

_BATCH = 200_000  # exchanges: small overlapping windows are built together up to this many


@dataclass(frozen=True)
class Pane:
    """A closed pane that an overlapping window still needs."""

    number: int
    flows: int
    nodes: Nodes
    exchanges: Exchanges

    def within(self, window: int) -> tuple[Nodes, Exchanges]:
        return replace(self.nodes, span=np.full_like(self.nodes.span, window)), self.exchanges


class Windows:
    def __init__(self, site: str, windowing: Windowing) -> None:
        self.site = site
        self.windowing = windowing
        self.panes = Panes(windowing)
        self.history = History(windowing)
        self.pairs = PairHistory(windowing)
        self.exporters = Exporters(site, windowing)
        self.closed: list[Pane] = []
        self.next_window: int | None = None  # with overlap: the first that has not been given

    def add(self, flows: pl.DataFrame) -> None:
        self.panes.add(flows)
        compiled.expect(len(flows))
        if compiled.wanted():
            load_loops()  # now, or a closed window would wait for them

    def advance(self, watermark: int, may_go_back: bool = True) -> Iterator[Graphs | Table]:
        """The graphs of the windows that end by the watermark. A window without flows has none."""
        if may_go_back and self.panes.went_back(watermark):
            yield from self._overlapping(END_OF_TIME)
            self.panes.oldest_open = self.next_window = None
        for flows in chain(self.panes.close(watermark), self.panes.shed()):
            self.exporters.observe(flows)
            if "record" in flows.columns:
                yield from self._tables(flows.drop_nulls("record"))
                if not len(flows := flows.filter(pl.col("record").is_null())):
                    continue
            numbers, counts = runs(flows["pane"].to_numpy(writable=True))
            nodes, table = exchanges.from_flows(flows, self.windowing.window)
            if self.windowing.panes == 1:
                yield self._graphs(nodes, table, counts)
                continue
            self.closed += _split(numbers, counts, nodes, table)
            assert self.panes.oldest_open is not None
            yield from self._overlapping(
                min(int(numbers[-1]) + 1, self.panes.oldest_open) * self.windowing.pane
            )
            if sum(pane.flows for pane in self.closed) > panes.MOST_HELD:
                yield self._score_now()
        if self.panes.oldest_open is not None and watermark >= self.panes.oldest_open * self.windowing.pane:
            yield from self._overlapping(watermark)

    def _tables(self, records: pl.DataFrame) -> Iterator[Table]:
        """A record is scored once, so a table's windows never overlap."""
        for (pane,), own in records.sort("end", "record").group_by("pane", maintain_order=True):
            columns = own.select("record", "attack", pl.selectors.starts_with(EXTRA))
            yield Table(self.site, self.windowing.pane, pane * self.windowing.pane, columns)

    def _overlapping(self, watermark: int) -> Iterator[Graphs]:
        span, stride = self.windowing.panes, self.windowing.stride // self.windowing.pane
        last = (watermark // self.windowing.pane - span) // stride
        members: dict[int, list[Pane]] = {}
        for pane in self.closed:
            first = (pane.number - span) // stride + 1
            if self.next_window is not None:
                first = max(first, self.next_window)
            for number in range(first, min(pane.number // stride, last) + 1):
                members.setdefault(number, []).append(pane)
        if not members:
            return
        self.next_window = max(members) + 1
        self.closed = [pane for pane in self.closed if pane.number >= self.next_window * stride]
        self.panes.oldest_open = max(self.panes.oldest_open or 0, max(members) * stride + span)

        parts, counts = [], []
        for number, own in members.items():
            parts += [pane.within(number) for pane in own]
            counts.append(sum(pane.flows for pane in own))
            if sum(counts) >= _BATCH or len(parts) > 4096 or number + 1 == self.next_window:
                yield self._graphs(*exchanges.join(parts), np.array(counts))
                parts, counts = [], []

    def _score_now(self) -> Graphs:
        """Too many flows wait for later overlapping windows: score them once, as the next window, instead."""
        span, stride = self.windowing.panes, self.windowing.stride // self.windowing.pane
        number = (self.closed[-1].number - span) // stride + 1
        waiting, self.closed = self.closed, []
        flows = sum(pane.flows for pane in waiting)
        self.panes.counts["hurried"] += flows
        return self._graphs(*exchanges.join([pane.within(number) for pane in waiting]), np.array([flows]))

    def _graphs(self, nodes: Nodes, table: Exchanges, flows: NDArray[np.int64]) -> Graphs:
        first_node = np.append(
            np.flatnonzero(np.diff(nodes.span, prepend=nodes.span[0] - 1)), len(nodes.span)
        )
        talks = orient(table)
        pairs = Pairs(talks, len(nodes.span))
        window = np.arange(len(flows)).repeat(np.diff(first_node))
        starts = nodes.span[first_node[:-1]] * self.windowing.stride
        unknown = 0 if self.pairs.clock else first_node[1]  # a site's very first window
        with ThreadPoolExecutor(1) as beside:
            past = beside.submit(
                lambda: self.pairs.observe(
                    sightings(talks, pairs, nodes.address, window, starts), len(starts)
                )
            )
            edges = beside.submit(adjacency, pairs.node, len(window))
            features = describe(talks, pairs, window, self.windowing.length)
            local = within(nodes.address, self.windowing.local_nets)
            describe_places(features, pairs, nodes.address, window, local)
        describe_pairs(features, past.result(), talks, pairs, nodes.address, unknown)
        self.history.observe(nodes.address, features, first_node)
        describe_new_peers(features, pairs)
        return Graphs(
            self.site,
            self.windowing.length,
            starts,
            flows,
            first_node,
            nodes.address,
            features,
            *edges.result(),
            talks,
        )


def stage_for(site: str, windowing: Windowing) -> Windows | Polling:
    """`site` is a key of `by_site`."""
    return (
        Polling(site.removesuffix(TELEMETRY), windowing)
        if site.endswith(TELEMETRY)
        else Windows(site, windowing)
    )


def _split(
    numbers: NDArray[np.int64], flows: NDArray[np.int64], nodes: Nodes, table: Exchanges
) -> list[Pane]:
    node_cuts = np.append(np.searchsorted(nodes.span, numbers), len(nodes.span))
    row_cuts = np.append(np.searchsorted(nodes.span[table.node[0]], numbers), table.node.shape[1])
    split = []
    for number, count, (start, stop), rows in zip(
        numbers, flows, pairwise(node_cuts), pairwise(row_cuts), strict=True
    ):
        part = table.take(slice(*rows))
        own = Nodes(nodes.span[start:stop], nodes.address[start:stop])
        split.append(Pane(int(number), int(count), own, replace(part, node=part.node - start)))
    return split

"""Reads the files of an evaluation into graphs."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from torch_geometric.data import Data

from ..errors import FlowprismError
from ..examples import bounded, flow_graph, flow_pieces, host_graphs, record_graph
from ..flows import extras_of
from ..offline import graphs_of, ordered_flows
from ..optical.examples import device_graphs, failure_parts, round_labels
from ..optical.rounds import Rounds
from ..readers.tally import Tally
from ..settings import Reading, Windowing
from ..windows.graphs import Graphs
from ..windows.table import Table, feature_names
from .episodes import Truth
from .operations import Operations
from .tasks import TEST, Task, divide

log = logging.getLogger(__name__)

MOST_FLOWS = 3_000_000  # of the files, and of the test files, at the flow level


class Capture:
    """Files that are read as one stream, with a history of their own."""

    def __init__(self, paths: Sequence[str], reading: Reading, windowing: Windowing) -> None:
        self.truth, tally = Truth(), Tally()
        flows = self.truth.watch(ordered_flows(paths, replace(reading, attack_names=True), windowing, tally))
        windows = list(bounded(graphs_of(flows, windowing)))
        self.graphs = [part for part in windows if isinstance(part, Graphs)]
        self.tables = [part for part in windows if isinstance(part, Table)]
        self.rounds = [part for part in windows if isinstance(part, Rounds)]
        if self.rounds and self.graphs:
            raise FlowprismError("evaluate flows and telemetry apart")
        log.info("Read %s.", tally)

    def flow_graphs(self) -> list[Data]:
        every = sum(len(graphs.conversations.label) for graphs in self.graphs) // MOST_FLOWS + 1
        if every > 1:
            log.info(
                "The flow level uses one in %d of the flows, in pieces spread evenly over the time.", every
            )
        pieces = [(graphs, *piece) for graphs in self.graphs for piece in flow_pieces(graphs)]
        return [flow_graph(*piece) for piece in pieces[::every]]


class Dataset:
    """A capture and, if there are test files, a second one."""

    def __init__(
        self, paths: Sequence[str], test: Sequence[str], reading: Reading, windowing: Windowing
    ) -> None:
        self.captures = [Capture(paths, replace(reading, tables=True), windowing)]
        tables = self.captures[0].tables
        self.columns = tuple(extras_of(tables[0].records)) if tables else ()
        self.captures += [Capture(test, replace(reading, extras=self.columns), windowing)] if test else []
        self.kind = "records" if tables else "devices" if self.captures[0].rounds else "hosts"
        if bool(self.captures[0].rounds) != bool(self.captures[-1].rounds):
            raise FlowprismError("the files and the test files must both be flows, or both be telemetry")

    @cached_property
    def _nodes(self) -> list[list[Data]]:
        if self.kind == "devices":
            return [
                [data for rounds in own.rounds for data in device_graphs(rounds)] for own in self.captures
            ]
        if not self.columns:
            return [[data for graphs in own.graphs for data in host_graphs(graphs)] for own in self.captures]
        names = feature_names(self.captures[0].tables)
        return [[record_graph(table, names) for table in own.tables] for own in self.captures]

    @cached_property
    def _flows(self) -> list[list[Data]]:
        return [own.flow_graphs() for own in self.captures]

    def divided(self, level: str, split: str, seed: int) -> tuple[list[Data], NDArray[np.intp]]:
        """The graphs of a level, and each example's part. A table's time is the order of its records."""
        own, *test = self._flows if level == "flow" else self._nodes
        given = [data for graphs in test for data in graphs]
        times = np.repeat([data.time for data in own + given], [len(data.y) for data in own + given])
        times = np.arange(len(times)) if self.columns else times
        if self.kind == "devices":
            if split != "time":
                raise FlowprismError("telemetry is split by time only: neighbouring rounds are near copies")
            parts = failure_parts(own, [0.75] if given else [0.4, 0.55]).numpy()
            return own + given, np.append(parts, np.full(len(times) - len(parts), TEST))
        return own + given, divide(times, sum(len(data.y) for data in given), split, seed)

    def by_round(self, task: Task) -> Task:
        """For telemetry: a round is an example, and its score is its devices' highest."""
        windows = [rounds for own in self.captures for rounds in own.rounds]
        sizes = np.concatenate([np.diff(rounds.first_node) for rounds in windows])
        tested = task.test.numpy()[np.cumsum(sizes) - 1]
        labels = np.concatenate([round_labels(rounds) for rounds in windows])[tested]
        return replace(
            task,
            groups=np.cumsum(sizes[tested]) - sizes[tested],
            counted=labels >= 0,
            truth=labels[labels >= 0] == 1,
        )

    def operations(self, parts: NDArray[np.intp], split: str) -> Operations | None:
        """For the node level, where the test part is a stretch of real time."""
        last = self.captures[-1]
        if not last.graphs or not last.truth.timed or (split != "time" and len(self.captures) == 1):
            return None
        nodes = sum(len(graphs.addresses) for graphs in last.graphs)
        return Operations(last.graphs, parts[-nodes:] == TEST, last.truth)

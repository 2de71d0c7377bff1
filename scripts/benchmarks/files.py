"""`detect` on JSON lines: beside a per-record pipeline, by stage, with overlap, and at ten times the size."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import networkx as nx
import orjson
from torch_geometric.utils import from_networkx

from flowprism.stream.alerts.incidents import Incidents
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.offline import graphs_of, ordered_flows
from flowprism.stream.readers.tally import Tally
from flowprism.stream.settings import STARTER, Reading, Windowing

from . import inputs
from .processes import timed
from .table import Plan, Row

COUNTERS = ("flows", "packets", "bytes")


def per_record_graphs(path: Path) -> float:
    """The seconds for orjson into networkx into PyG, a graph a minute, with no model."""
    graph, minute, began = nx.Graph(), None, time.perf_counter()
    features = [f"{way}_{name}" for way in ("out", "in") for name in COUNTERS]
    with path.open("rb") as file:
        for line in file:
            flow = orjson.loads(line)
            now = flow.get("end", flow.get("start")) // 60
            if minute is not None and now != minute:
                from_networkx(graph, group_node_attrs=features)
                graph = nx.Graph()
            minute = now
            for address, way in ((flow["src_ip"], "out"), (flow["dst_ip"], "in")):
                if address not in graph:
                    graph.add_node(address, **dict.fromkeys(features, 0))
                node = graph.nodes[address]
                node[f"{way}_flows"] += 1
                node[f"{way}_packets"] += flow.get("packets", 0)
                node[f"{way}_bytes"] += flow.get("bytes", 0)
            graph.add_edge(flow["src_ip"], flow["dst_ip"])
    from_networkx(graph, group_node_attrs=features)
    return time.perf_counter() - began


def _detect(case: str, path: Path, *options: object, runs: int = 3) -> Row:
    flows = inputs.lines_in(path)
    seconds, memory = timed("detect", path, *options, runs=runs)
    return Row(f"`detect`, {flows:,} {case}", seconds, flows, memory)


def against_per_record(plan: Plan) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        yield _detect("generated flows, first run after installing", inputs.generated(plan), runs=1)
    cases = {f"generated flows, {shape}": inputs.generated(plan, shape) for shape in inputs.SHAPES}
    cases |= {"DARPA flows": inputs.darpa(plan)} if plan.darpa else {}
    cases["generated flows"] = inputs.generated(replace(plan, flows=20_000, hosts=5000))
    cases["generated flows, cold"] = inputs.generated(replace(plan, windows=1, flows=900, hosts=200))
    for case, path in cases.items():
        row = _detect(case, path)
        yield (
            row
            if plan.no_peers or "cold" in case
            else replace(row, against="per record, graphs only", theirs=per_record_graphs(path))
        )


def stages(plan: Plan) -> Iterator[Row]:
    """One after the other, in processor time: in `detect` they overlap."""
    spent: Counter[str] = Counter()
    last = time.process_time()

    def done(stage: str) -> None:
        nonlocal last
        spent[stage], last = spent[stage] + time.process_time() - last, time.process_time()

    path, scorer, incidents = inputs.generated(plan), Scorer(STARTER, "cpu"), Incidents()
    for _ in range(2):  # the first loads the compiled loops
        flows, last = inputs.lines_in(path), time.process_time()
        spent.clear()
        ordered = list(ordered_flows([str(path)], Reading(), Windowing(), Tally()))
        done("reading and ordering")
        for graphs in graphs_of(iter(ordered), Windowing()):
            done("windows, features and history")
            scored = scorer.score(graphs)
            done("the host model")
            scorer.judge(graphs, scored, incidents)
            done("incidents, evidence and the flow model")
        incidents = Incidents()
    for stage, seconds in spent.items():
        yield Row(f"Processor time of {stage}: {seconds / spent.total():.0%}", seconds, flows)


def overlap(plan: Plan) -> Iterator[Row]:
    for case, own in (("", plan), (" in small windows", replace(plan, windows=200, flows=2500, hosts=600))):
        path = inputs.generated(own)
        plain, row = _detect("", path), _detect(f"generated flows{case}, `--step 10s`", path, "--step", "10s")
        yield replace(row, against="no overlap", theirs=plain.seconds, cost=True)


def scale(plan: Plan) -> Iterator[Row]:
    plain = _detect("", inputs.generated(plan))
    row = _detect(
        "generated flows", path := inputs.generated(replace(plan, windows=10 * plan.windows)), runs=1
    )
    path.unlink()
    against = f"a tenth of them, in {plain.memory / 1e9:.2f} GB"
    yield replace(row, against=against, theirs=plain.seconds, cost=True)

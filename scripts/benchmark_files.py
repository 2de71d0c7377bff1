"""Times `flowprism detect` on generated JSON lines, beside a per-record pipeline that only builds graphs."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import networkx as nx
import orjson
from rig import FLOWPRISM
from torch_geometric.utils import from_networkx

from flowprism.stream.demo.traffic import Traffic

COUNTERS = ("flows", "packets", "bytes")


def per_record_graphs(path: Path) -> tuple[int, int]:
    """orjson into networkx into PyG, a graph a minute. Returns the flows read and the last graph's hosts."""
    graph, minute, flows = nx.Graph(), None, 0
    features = [f"{way}_{name}" for way in ("out", "in") for name in COUNTERS]
    with path.open("rb") as file:
        for line in file:
            flow = orjson.loads(line)
            if minute is not None and flow["end"] // 60 != minute:
                from_networkx(graph, group_node_attrs=features)
                graph = nx.Graph()
            minute = flow["end"] // 60
            for address, way in ((flow["src_ip"], "out"), (flow["dst_ip"], "in")):
                if address not in graph:
                    graph.add_node(address, **dict.fromkeys(features, 0))
                node = graph.nodes[address]
                node[f"{way}_flows"] += 1
                node[f"{way}_packets"] += flow["packets"]
                node[f"{way}_bytes"] += flow["bytes"]
            graph.add_edge(flow["src_ip"], flow["dst_ip"])
            flows += 1
    return flows, from_networkx(graph, group_node_attrs=features).num_nodes


def measured(*arguments: object) -> tuple[float, float, int]:
    """Seconds from start to exit, peak memory in GB, and lines of output."""
    began = time.perf_counter()
    process = subprocess.Popen([*FLOWPRISM, *map(str, arguments)], stdout=subprocess.PIPE)
    lines = sum(1 for _ in process.stdout)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"flowprism {arguments[0]} failed")
    return (
        time.perf_counter() - began,
        usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
        lines,
    )


def prepare(folder: Path, windows: int, flows: int, hosts: int) -> Path:
    """The traffic. It is reused if it exists."""
    traffic = folder / f"flows-{windows}x{flows}-{hosts}.jsonl"
    if not traffic.exists():
        Traffic(seed=1, minutes=windows, hosts=hosts, flows_per_minute=flows).write(traffic)
    return traffic


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=10)
    parser.add_argument("--flows", type=int, default=500_000, help="in each window")
    parser.add_argument("--hosts", type=int, default=120_000, help="in each window")
    parser.add_argument("--folder", type=Path, help="keep the generated files here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        traffic = prepare(folder, arguments.windows, arguments.flows, arguments.hosts)
        seconds, memory, alerts = measured("detect", traffic)
        began = time.perf_counter()
        flows, hosts = per_record_graphs(traffic)
        baseline = time.perf_counter() - began
    print(f"{flows:,} generated flows in {arguments.windows} windows, the last with {hosts:,} hosts")
    print(f"per record, graphs only  {baseline:6.1f} s  {flows / baseline:>9,.0f} flows/s")
    print(f"flowprism detect         {seconds:6.1f} s  {flows / seconds:>9,.0f} flows/s  {memory:.2f} GB")
    print(f"ratio                    {baseline / seconds:6.1f}x  ({alerts} alerts)")


if __name__ == "__main__":
    main()

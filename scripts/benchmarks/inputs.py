"""The files that are timed. Each is made once, and reused if it is there."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import polars as pl

from flowprism.stream.demo.network import as_ipv6, local_addresses
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.offline import ordered_flows
from flowprism.stream.readers.tally import Tally
from flowprism.stream.records import as_records
from flowprism.stream.settings import Reading, Windowing

from .table import Plan


def made(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        print(f"writing {path.name}", file=sys.stderr)
        write(part := path.with_name("part"))
        part.rename(path)
    return path


def json_lines(path: Path, frames: Iterable[pl.DataFrame]) -> Path:
    def write(part: Path) -> None:
        with part.open("wb") as file:
            for flows in frames:
                as_records(flows).write_ndjson(file)

    return made(path, write)


def _with_hubs(flows: pl.DataFrame) -> pl.DataFrame:
    """Nine in ten benign flows go to one of ten servers."""
    moved = (pl.int_range(pl.len()) % 10 > 0) & (pl.col("label") == "benign")
    hub = pl.lit(pl.Series(local_addresses(np.arange(10))[:, 1])).gather(pl.col("dst_low") % 10)
    return flows.with_columns(
        dst_low=pl.when(moved & (pl.col("dst_high") == 0)).then(hub).otherwise("dst_low")
    )


def _in_ipv6(flows: pl.DataFrame) -> pl.DataFrame:
    for end in ("src", "dst"):
        halves = flows.select(f"{end}_high", f"{end}_low")
        moved = as_ipv6(halves.to_numpy(), np.asarray(halves[:, 0] == 0))
        flows = flows.with_columns(pl.DataFrame(moved, halves.columns))
    return flows


SHAPES = {"sparse": lambda flows: flows, "hub-heavy": _with_hubs, "IPv6": _in_ipv6}


def generated(plan: Plan, shape: str = "sparse") -> Path:
    traffic = Traffic(seed=1, minutes=plan.windows, hosts=plan.hosts, flows_per_minute=plan.flows)
    name = f"{shape}-{plan.windows}x{plan.flows}-{plan.hosts}.jsonl"
    return json_lines(plan.folder / name, map(SHAPES[shape], traffic))


def darpa(plan: Plan) -> Path:
    """In our own layout, so that the peer can read it too."""
    flows = ordered_flows([str(plan.darpa)], Reading(), Windowing(), Tally())
    return json_lines(plan.folder / "darpa.jsonl", flows)


def lines_in(path: Path) -> int:
    """Counting them also brings the file into memory, for whatever is timed next."""
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 22), b""))

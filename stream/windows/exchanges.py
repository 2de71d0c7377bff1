"""Merges the records of each 5-tuple, in both directions, so that one-way and two-way input look alike.

Merging is associative: overlapping windows merge their panes' exchanges, and never see a record again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..addresses import Addresses
from .grouping import Index, group

NO_PORT = 1 << 16
NO_PROTOCOL = 256
FLAGS_KNOWN = 256  # set beside the TCP flags where the record has that field
NEVER = np.iinfo(np.int64).max
UNLABELLED, BENIGN, ATTACK = -1, 0, 1
_MOST_COUNTED = 1e15  # keeps sums of broken counters finite


@dataclass(frozen=True)
class Nodes:
    """A node is an address within one span of time: a pane or a window, by its number."""

    span: NDArray[np.int64]
    address: Addresses


@dataclass(frozen=True)
class Exchanges:
    """Columns of shape [2, rows] hold a value for each end. NaN is unknown."""

    node: Index  # [2, rows]
    port: NDArray[np.int32]  # [2, rows]
    records: NDArray[np.float32]  # [2, rows]: records in which this end sent something
    packets: NDArray[np.float32]  # [2, rows]: sent by this end
    bytes: NDArray[np.float32]  # [2, rows]
    opened: NDArray[np.int64]  # [2, rows]: start of the first record with this end as source, or NEVER
    label: NDArray[np.int8]  # [2, rows]: the worst label of those records
    protocol: NDArray[np.int16]
    flags: NDArray[np.int16]
    duration: NDArray[np.float32]  # seconds, of the longest record
    timed: NDArray[np.bool_]  # false where `opened` is only the records' order
    two_way: NDArray[np.bool_]  # the records count both directions
    weight: NDArray[np.float32]  # below 1 for a late backlog

    def columns(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: Index | slice) -> "Exchanges":
        return Exchanges(**{name: column[..., rows] for name, column in self.columns().items()})

    @property
    def pairable(self) -> NDArray[np.bool_]:
        """With neither ports nor protocol, nothing says that two records belong together."""
        known: NDArray[np.bool_] = (self.protocol != NO_PROTOCOL) | (self.port != NO_PORT).any(0)
        return known


_COMBINE = {
    **dict.fromkeys(("records", "packets", "bytes"), np.add),
    **dict.fromkeys(("label", "duration", "two_way", "weight"), np.maximum),
    **dict.fromkeys(("opened", "timed"), np.minimum),
    "flags": np.bitwise_or,
}


def from_flows(flows: pl.DataFrame, window: float) -> tuple[Nodes, Exchanges]:
    """`flows` has two more columns, `pane` and `weight`, and is in the order of its panes."""

    def both(first: str, second: str, dtype: type[pl.DataType], unknown: float = 0) -> NDArray[Any]:
        return np.stack([flows[name].cast(dtype).fill_null(unknown).to_numpy() for name in (first, second)])

    # Interleaved, so that nodes are numbered pane by pane.
    high, low = (both(f"src_{half}", f"dst_{half}", pl.UInt64).ravel("F") for half in ("high", "low"))
    nodes, node = intern(flows["pane"].to_numpy().repeat(2), high, low)

    weight, duration = flows["weight"].to_numpy(), flows["duration"].to_numpy()
    credit = weight / np.fmax(duration / np.float32(window), 1)  # a long flow counts at its rate
    two_way = (flows["reverse_packets"].is_not_null() | flows["reverse_bytes"].is_not_null()).to_numpy()
    packets, octets = (both(name, f"reverse_{name}", pl.Float32, np.nan) for name in ("packets", "bytes"))
    for counter in (packets, octets):
        counter[1] = np.where(two_way, counter[1], counter[0] * 0)
    sent = (packets > 0) | (octets > 0)
    sent[0] |= ~sent[1]  # a record with no counts at all still shows that its source spoke
    start = flows["start"].fill_null(flows["end"]).to_numpy()
    label = flows["attack"].cast(pl.Int8).fill_null(UNLABELLED).to_numpy()
    return nodes, merge(
        Exchanges(
            node=np.ascontiguousarray(node.reshape(-1, 2).T),
            port=both("src_port", "dst_port", pl.Int32, NO_PORT),
            records=sent * weight,
            packets=np.minimum(packets, _MOST_COUNTED) * credit,
            bytes=np.minimum(octets, _MOST_COUNTED) * credit,
            opened=np.stack([start, np.full_like(start, NEVER)]),
            label=np.stack([label, np.full_like(label, UNLABELLED)]),
            protocol=flows["protocol"].cast(pl.Int16).fill_null(NO_PROTOCOL).to_numpy(),
            flags=(flows["tcp_flags"].cast(pl.Int16) + FLAGS_KNOWN).fill_null(0).to_numpy(),
            duration=duration,
            timed=flows["start"].is_not_null().to_numpy(),
            two_way=two_way,
            weight=weight,
        )
    )


def intern(span: NDArray[np.int64], high: NDArray[np.uint64], low: NDArray[np.uint64]) -> tuple[Nodes, Index]:
    """The distinct nodes, and each input's place among them."""
    distinct = group(low, *(column for column in (span, high) if (column != column[0]).any()))
    first = distinct.first
    return Nodes(span[first], np.stack([high[first], low[first]], 1)), distinct.of_row


def join(parts: Sequence[tuple[Nodes, Exchanges]]) -> tuple[Nodes, Exchanges]:
    """Merge panes whose nodes' spans have been set to the windows that they are part of, in order."""
    address = np.concatenate([nodes.address for nodes, _ in parts])
    nodes, place = intern(np.concatenate([nodes.span for nodes, _ in parts]), address[:, 0], address[:, 1])
    offsets = np.cumsum([0, *(len(nodes.span) for nodes, _ in parts)])
    tables = [
        replace(part, node=place[part.node + offset]).columns()
        for (_, part), offset in zip(parts, offsets, strict=False)
    ]
    columns = {name: np.concatenate([table[name] for table in tables], -1) for name in tables[0]}
    return nodes, merge(Exchanges(**columns))


def merge(table: Exchanges) -> Exchanges:
    ends = table.node << 17 | table.port
    pairable = table.pairable
    turned = pairable & (ends[0] > ends[1])
    keys = [np.where(turned, ends[1], ends[0]), np.where(turned, ends[0], ends[1]) << 9 | table.protocol]
    if not pairable.all():
        keys.append(np.where(pairable, 0, table.opened[0]))
    same = group(*keys)
    if len(same.first) == len(turned):
        return table
    opposite = turned != turned[same.first][same.of_row]  # to the group's first row
    merged = {}
    for name, column in table.columns().items():
        if name not in _COMBINE:
            merged[name] = column.take(same.first, -1)
        elif column.ndim == 1:
            merged[name] = same.reduce(_COMBINE[name], column)
        else:
            merged[name] = np.stack([same.reduce(_COMBINE[name], end) for end in swapped(column, opposite)])
    return Exchanges(**merged)


def swapped(column: NDArray[Any], where: NDArray[np.bool_]) -> NDArray[Any]:
    """A [2, rows] column with its ends changed over in some rows."""
    return np.where(where, column[::-1], column) if where.any() else column

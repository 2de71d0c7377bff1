"""Our own topics' messages. Each has a `flowprism` header: JSON with the format version and the kind."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import orjson
import polars as pl

from .. import blobs
from ..errors import FlowprismError
from ..optical.rounds import Rounds
from ..windows.conversations import Conversations
from ..windows.exporters import Silence
from ..windows.graphs import Graphs
from ..windows.live import Batch, End, Tick
from ..windows.stage import Window
from ..windows.table import Table
from ..windows.vocabulary import with_all_features

FORMAT_VERSION = 2
HEADER = "flowprism"
PART_SIZE = 900_000  # Kafka's default limit is 1,000,012 bytes a batch


@dataclass(frozen=True)
class Message:
    topic: str  # without the prefix
    partition: int
    key: bytes | None
    value: bytes | None
    header: dict[str, Any] = field(default_factory=dict)

    def headers(self) -> list[tuple[str, bytes]]:
        return [(HEADER, orjson.dumps({"format_version": FORMAT_VERSION, **self.header}))]


@dataclass(frozen=True)
class Record:
    """A message of ours, as it was read."""

    offset: int
    time: int  # milliseconds
    header: dict[str, Any]
    value: bytes


def read_header(headers: Iterable[tuple[str, bytes]] | None) -> dict[str, Any] | None:
    """None for a message that Flowprism did not write."""
    try:
        header: dict[str, Any] = orjson.loads(dict(headers or ())[HEADER])
        version = header["format_version"]
    except (KeyError, TypeError, orjson.JSONDecodeError):
        return None
    if version not in range(1, FORMAT_VERSION + 1):
        raise FlowprismError(
            f"a message has format {version}, and this release reads {FORMAT_VERSION}; upgrade it"
        )
    return header


def to_batches(item: Batch | Tick | End, partition: int) -> Message:
    """A batch is an Arrow IPC stream. Ticks and ends are JSON."""
    if not isinstance(item, Batch):
        return Message("batches", partition, None, orjson.dumps(item), {"kind": type(item).__name__.lower()})
    header = {"kind": "batch", **{name: value for name, value in vars(item).items() if name != "flows"}}
    value = item.flows.rechunk().write_ipc_stream(None, compression="lz4").getvalue()
    return Message("batches", partition, item.site.encode(), value, header)


def from_batches(record: Record) -> Batch | Tick | End:
    header = record.header
    if header["kind"] != "batch":
        return Tick(**orjson.loads(record.value)) if header["kind"] == "tick" else End()
    return Batch(
        header["site"], header["source"], pl.read_ipc_stream(record.value), header["sources"], header["time"]
    )


def pack_graphs(item: Window | Silence | End) -> bytes:
    return blobs.dumps({type(item).__name__.lower(): item})


def unpack_graphs(blob: bytes) -> Window | Silence | End:
    ((kind, content),) = blobs.loads(blob).items()
    if kind != "graphs":
        item: Window | Silence | End = {"table": Table, "rounds": Rounds, "silence": Silence, "end": End}[
            kind
        ](**content)
        return item
    content["features"] = with_all_features(content["features"])
    return Graphs(**content | {"conversations": Conversations(**content["conversations"])})


def in_parts(topic: str, partition: int, blob: bytes, position: list[int]) -> Iterator[Message]:
    """Each sending has its own name, so that parts from before and after a crash never mix."""
    name, starts = uuid4().hex, range(0, len(blob), PART_SIZE)
    for index, start in enumerate(starts):
        header = {"kind": "part", "name": name, "index": index, "count": len(starts), "position": position}
        yield Message(topic, partition, f"{name}/{index}".encode(), blob[start : start + PART_SIZE], header)


@dataclass
class Parts:
    """Puts blobs together again."""

    waiting: dict[str, dict[str, Any]] = field(default_factory=dict)

    def add(self, header: dict[str, Any], value: bytes) -> bytes | None:
        """The whole blob, if this was its last part."""
        sending = self.waiting.setdefault(header["name"], {"position": header["position"], "parts": {}})
        sending["parts"][str(header["index"])] = value
        if len(sending["parts"]) < header["count"]:
            return None
        # What a crash cut short up to this position has been sent again in full by now.
        self.waiting = {
            name: other for name, other in self.waiting.items() if other["position"] > header["position"]
        }
        return b"".join(sending["parts"][str(index)] for index in range(header["count"]))

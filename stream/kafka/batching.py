"""Intake's work on one poll, with no Kafka client in it: collectors' messages in, our messages out."""

import logging
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import orjson
import polars as pl

from ..flows import by_site
from ..readers.convert import Converter
from ..readers.messages import read_messages
from ..settings import Reading
from ..windows.live import Batch
from .wire import BATCH_ROWS, Message, to_batches

log = logging.getLogger(__name__)

_PAYLOAD_KEPT = 300  # bytes of a rejected message
_COMPLAIN_EVERY = 10.0  # seconds


class Source(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}"


class Received(Protocol):
    offset: int
    timestamp: int
    value: bytes | None


class Batcher:
    def __init__(self, reading: Reading, partitions: int) -> None:
        self._converter = Converter(reading)
        self._partitions = partitions
        self._complained = -_COMPLAIN_EVERY
        self.flows = 0
        self.skipped: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()
        self.last_complaint = ""

    def messages(self, source: Source, records: Sequence[Received], sources: list[str]) -> list[Message]:
        parsed = read_messages([record.value for record in records], self._converter)
        now = time.time()
        offsets = np.arange(records[0].offset, records[-1].offset + 1)
        if len(offsets) != len(records):  # transactions and compaction leave gaps
            offsets = np.array([record.offset for record in records])
        arrivals = np.array([record.timestamp for record in records])
        rows = parsed.flows["row"].to_numpy()
        flows = parsed.flows.drop("row").with_columns(offset=offsets[rows], arrival=arrivals[rows])
        # A flow without a time ended when it arrived.
        flows = flows.with_columns(pl.col("end").fill_null(pl.col("arrival") * 1000))
        self.flows += len(flows)
        batches = [
            to_batches(
                Batch(site, str(source), piece, sources, now), zlib.crc32(site.encode()) % self._partitions
            )
            for site, own in by_site(flows).items()
            for piece in own.iter_slices(BATCH_ROWS)
        ]
        return batches + list(self._rejections(source, records, parsed.dropped, not batches))

    def _rejections(
        self, source: Source, records: Sequence[Received], dropped: pl.DataFrame, no_flows: bool
    ) -> Iterator[Message]:
        for row, reason, text, rejected, index in dropped.iter_rows():
            (self.rejected if rejected else self.skipped)[reason] += 1
            if not rejected:
                continue
            record = records[row]
            self.last_complaint = f"{source}, offset {record.offset}: {reason}" + (
                f": {text!r}" if text else ""
            )
            if time.monotonic() - self._complained >= _COMPLAIN_EVERY:
                self._complained = time.monotonic()
                if no_flows and not self.flows:
                    log.error("every record so far has been rejected; %s", self.last_complaint)
                else:
                    log.warning("%d records rejected so far; %s", self.rejected.total(), self.last_complaint)
            report = {
                **source._asdict(),
                "offset": record.offset,
                "index": index,
                "reason": reason,
                "detail": text,
                "payload": None
                if record.value is None
                else record.value[:_PAYLOAD_KEPT].decode(errors="replace"),
            }
            yield Message("rejected", 0, None, orjson.dumps(report), {"kind": "rejected"})

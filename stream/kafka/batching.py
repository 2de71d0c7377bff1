"""Intake's work on one poll, with no Kafka client in it: collectors' messages in, our messages out."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
import orjson
import polars as pl

from ..flows import MOST_SITES, by_site
from ..readers.convert import Converter
from ..readers.kinds import TWIN
from ..readers.messages import read_messages
from ..readers.tally import in_words
from ..settings import Reading
from ..windows.live import Batch
from . import metrics
from .clocks import Clocks
from .wire import PART_SIZE, Message, to_batches

log = logging.getLogger(__name__)

_BATCH_ROWS = 12_000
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
    def __init__(self, reading: Reading) -> None:
        self._converter = Converter(reading)
        self._complained = -_COMPLAIN_EVERY
        self._clocks = Clocks()
        self._sites: set[str] = set()
        self.flows = 0
        self.skipped: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()
        self.last_complaint = ""

    def messages(self, source: Source, records: Sequence[Received], sources: list[str]) -> list[Message]:
        """A batch's key is its site. The caller moves it to that site's partition."""
        parsed = read_messages([record.value for record in records], self._converter)
        now = time.time()
        offsets = np.arange(records[0].offset, records[-1].offset + 1)
        if len(offsets) != len(records):  # transactions and compaction leave gaps
            offsets = np.array([record.offset for record in records])
        arrivals = np.array([record.timestamp for record in records])
        rows = parsed.flows["row"].to_numpy()
        flows = parsed.flows.with_columns(offset=offsets[rows], arrival=arrivals[rows])
        # A flow without a time ended when it arrived, if the producer's stamp can be believed.
        arrived = pl.when(pl.col("arrival").is_between(0, int(now + 86_400) * 1000)).then("arrival")
        flows = flows.with_columns(pl.col("end").fill_null(arrived.otherwise(int(now * 1000)) * 1000))
        if "record" in flows.columns:
            flows = flows.with_columns(
                pl.col("record").fill_null(pl.format(f"{source}:{{}}:{{}}", "offset", "index"))
            )
        self._clocks.check(flows)
        batches, dropped = [], [parsed.dropped]
        for site, own in by_site(flows).items():
            if site in self._sites or len(self._sites) < MOST_SITES:
                self._sites.add(site)
                self.flows += len(own)
                metrics.FLOWS.inc(len(own))
                batches += self._cut(Batch(site, str(source), own.drop("row"), sources, now))
            else:
                refused = own.select("row", reason=pl.lit("too many sites"), text=pl.lit(site), rejected=True)
                dropped.append(refused.with_columns(own["index"]))
        return batches + list(self._rejections(source, records, pl.concat(dropped), not batches))

    def _cut(self, batch: Batch) -> list[Message]:
        """Messages that any broker takes."""
        if len(batch.flows) <= _BATCH_ROWS:
            message = to_batches(batch, 0)
            if len(message.value or b"") <= PART_SIZE:
                return [message]
        pieces = batch.flows.iter_slices(min(_BATCH_ROWS, len(batch.flows) // 2 + 1))
        return [message for piece in pieces for message in self._cut(replace(batch, flows=piece))]

    def __str__(self) -> str:
        return in_words(self.flows, self.skipped + self.rejected)

    def _may_complain(self) -> bool:
        if due := time.monotonic() - self._complained >= _COMPLAIN_EVERY:
            self._complained = time.monotonic()
        return due

    def _rejections(
        self, source: Source, records: Sequence[Received], dropped: pl.DataFrame, no_flows: bool
    ) -> Iterator[Message]:
        if not len(dropped):
            return
        for reason, count in (
            dropped.filter(~pl.col("rejected"))["reason"].value_counts().sort("reason").rows()
        ):
            self.skipped[reason] += count
            metrics.SKIPPED.labels(reason).inc(count)
        if self.skipped[TWIN] and not self.flows and self._may_complain():
            log.error("Suricata has sent only netflow events so far; --suricata-events netflow reads them")
        for row, reason, text, _, index in dropped.filter("rejected").iter_rows():
            self.rejected[reason] += 1
            metrics.REJECTED.labels(reason).inc()
            record = records[row]
            self.last_complaint = f"{source}, offset {record.offset}: {reason}" + (
                f": {text!r}" if text else ""
            )
            if self._may_complain():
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

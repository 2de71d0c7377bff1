"""Sends files' flows to a topic, as a collector would: JSON in our own layout, spread over the partitions."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from ..errors import FlowprismError
from ..flows import SECOND
from ..records import as_records
from .admin import admin, explained
from .cluster import Cluster, Unreachable
from .topics import ensure

_LONGEST_PAUSE = 3.0  # seconds: a capture's nights are not waited out
_TOGETHER = 0.02  # seconds: messages that are due so close together go as one burst
_CONFIRM_EVERY = 20_000  # flows
_PATIENCE = 60  # seconds


class Burst(NamedTuple):
    topic: str
    due: float  # on the monotonic clock
    messages: list[bytes]


def replay(
    ordered: Iterator[pl.DataFrame], cluster: Cluster, topic: str | None, speed: float, per_message: int
) -> set[str]:
    """Messages carry the present time, so a broker never expires an old capture. Returns the topics used.

    Without `topic`, flows and readings each go to their own.
    """
    topics = (topic, topic) if topic else cluster.inputs
    with explained(cluster), admin(cluster) as client:
        counts = ensure(client, dict.fromkeys(topics, (cluster.partitions, {})))
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs each retry
    try:
        return asyncio.run(_send_all(_bursts(ordered, topics, speed, per_message), cluster, counts))
    except (KafkaError, TimeoutError) as error:
        if getattr(error, "retriable", True):
            raise Unreachable(f"Kafka at {cluster.address} stopped answering") from error
        raise FlowprismError(f"Kafka at {cluster.address} refused: {error}") from error


async def _send_all(bursts: Iterator[Burst], cluster: Cluster, partitions: dict[str, int]) -> set[str]:
    producer = AIOKafkaProducer(**cluster.client(), enable_idempotence=True, max_batch_size=1 << 19)
    sent: Counter[str] = Counter()
    try:
        await producer.start()
        for topic, due, messages in bursts:
            await asyncio.sleep(due - time.monotonic())
            count = partitions[topic]
            shares = [
                _send(producer, topic, (sent[topic] + turn) % count, messages[turn::count])
                for turn in range(min(count, len(messages)))
            ]
            await asyncio.wait_for(asyncio.gather(*shares), _PATIENCE)
            sent[topic] += len(messages)
    finally:
        with suppress(TimeoutError):  # it would wait for ever on a lost broker
            await asyncio.wait_for(producer.stop(), 2)
    return set(sent)


async def _send(producer: AIOKafkaProducer, topic: str, partition: int, messages: list[bytes]) -> None:
    """Filling the batches here is several times as fast as a `send` for each message."""
    batch, sent, now = producer.create_batch(), [], round(time.time() * 1000)
    for message in messages:
        while batch.append(timestamp=now, key=None, value=message) is None:  # it is full
            sent.append(await producer.send_batch(batch, topic, partition=partition))
            batch = producer.create_batch()
    await asyncio.gather(*sent, await producer.send_batch(batch, topic, partition=partition))


def _bursts(
    ordered: Iterator[pl.DataFrame], topics: Sequence[str], speed: float, size: int
) -> Iterator[Burst]:
    """`topics` are those of flows and of readings, and a message holds `size` records."""
    due, previous = 0.0, None
    for flows in (piece for batch in ordered for piece in _pieces(batch)):
        messages, ends = as_records(flows).write_ndjson().encode().splitlines(), flows["end"].to_numpy()
        if previous is None:
            due, previous = time.monotonic(), ends[0]
        pauses = np.minimum(np.diff(ends, prepend=previous) / (SECOND * speed), _LONGEST_PAUSE)
        dues = due + np.cumsum(pauses)
        due, previous = dues[-1], ends[-1]
        if size > 1:
            starts = range(0, len(messages), size)
            messages = [b"\n".join(messages[start : start + size]) for start in starts]
            dues = np.maximum.reduceat(dues, starts)
        first = 0
        while first < len(messages):  # all that are overdue go at once
            stop = int(np.searchsorted(dues, max(dues[first], time.monotonic()) + _TOGETHER, "right"))
            yield Burst(topics["device" in flows.columns], dues[stop - 1], messages[first:stop])
            first = stop


def _pieces(batch: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Each of flows or of readings, in the order of time."""
    if "device" not in batch.columns or not batch["device"].has_nulls():
        yield from batch.iter_slices(_CONFIRM_EVERY)
        return
    for _, run in batch.group_by(pl.col("device").is_null().rle_id().alias("run"), maintain_order=True):
        yield from (run if run["device"][0] else run.drop("device")).iter_slices(_CONFIRM_EVERY)

"""The intake service. Its order is: read, publish, wait for the broker, report progress, commit."""

import asyncio
import gc
import logging
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError

from ..errors import FlowprismError
from ..settings import Cluster, Reading
from ..windows.live import Tick
from . import clients
from .batching import Batcher, Source
from .control import Control
from .wire import to_batches

log = logging.getLogger(__name__)

_TICK = 0.5  # seconds
_LEAST_POLL = 0.1  # seconds: polls any closer together would make tiny batches
_FULL_POLL = 20_000  # messages


async def run_intake(cluster: Cluster, inputs: Sequence[str], reading: Reading, control: Control) -> None:
    gc.set_threshold(1_000_000)  # a poll makes many short-lived objects, and no cycles
    group = cluster.topic("intake")
    batcher = Batcher(reading, cluster.partitions)
    consumer = clients.consumer(
        cluster,
        group_id=group,
        max_partition_fetch_bytes=8 << 20,
        fetch_max_wait_ms=100,
        metadata_max_age_ms=10_000,
        heartbeat_interval_ms=1000,
    )
    consumer.subscribe(inputs)
    async with AsyncExitStack() as stack:
        publisher = await stack.enter_async_context(clients.publisher(cluster))
        await stack.enter_async_context(consumer)
        finish = None
        if control.input_complete():
            finish = await stack.enter_async_context(
                clients.Finish.of(cluster, group, _partitions(consumer, inputs))
            )
        log.info("reading %s", ", ".join(inputs))
        arrivals: dict[TopicPartition, int] = {}
        ticked = 0.0
        while True:
            began = time.monotonic()
            polled = await consumer.getmany(timeout_ms=int(_TICK * 500))
            sources = sorted(
                str(Source(*partition)) for partition in {*_partitions(consumer, inputs), *polled}
            )
            for partition, records in polled.items():
                await publisher.publish(
                    await asyncio.to_thread(batcher.messages, Source(*partition), records, sources)
                )
                arrivals[partition] = records[-1].timestamp

            stopping = control.stop.is_set()
            if stopping or time.monotonic() - ticked >= _TICK:
                ticked = time.monotonic()
                with suppress(
                    CommitFailedError, IllegalStateError
                ):  # a rebalance: the next owner repeats some
                    tick, positions = await _progress(consumer, arrivals, sources)
                    await publisher.publish(
                        to_batches(tick, partition) for partition in range(cluster.partitions)
                    )
                    await consumer.commit(positions)
                if stopping or (finish and await finish.reached()):
                    break
            if sum(map(len, polled.values())) < _FULL_POLL:
                await control.pause(began + _LEAST_POLL - time.monotonic())

    dropped = ", ".join(
        f"{count:,} {reason}" for reason, count in (batcher.skipped + batcher.rejected).items()
    )
    log.info("read %s flows%s", f"{batcher.flows:,}", f" (skipped: {dropped})" if dropped else "")
    if finish and batcher.rejected and not batcher.flows:
        raise FlowprismError(f"every record was rejected; the last was {batcher.last_complaint}")


def _partitions(consumer: AIOKafkaConsumer, inputs: Sequence[str]) -> list[TopicPartition]:
    return [
        TopicPartition(topic, number)
        for topic in inputs
        for number in consumer.partitions_for_topic(topic) or ()
    ]


async def _progress(
    consumer: AIOKafkaConsumer, arrivals: dict[TopicPartition, int], sources: list[str]
) -> tuple[Tick, dict[TopicPartition, int]]:
    """Call only when all that was polled has been published."""
    now = time.time()
    positions = {partition: await consumer.position(partition) for partition in consumer.assignment()}
    ends = await consumer.end_offsets(list(positions)) if positions else {}
    names = {partition: str(Source(*partition)) for partition in positions}
    tick = Tick(
        arrivals={name: arrivals[partition] for partition, name in names.items() if partition in arrivals},
        caught_up=[name for partition, name in names.items() if positions[partition] == ends[partition]],
        sources=sorted({*sources, *names.values()}),
        time=now,
    )
    return tick, positions

"""The intake service. Its order is: read, publish, wait for the broker, report progress, commit."""

import asyncio
import gc
import logging
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from aiokafka import TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError

from ..errors import FlowprismError
from ..settings import Reading
from ..windows.live import Tick
from . import metrics
from .batching import Batcher, Received, Source
from .clients import SESSION_TIMEOUT, Offsets, Publisher, consumer, publish_lag, without_wrapping
from .cluster import Cluster
from .control import Control
from .sites import Placement
from .wire import to_batches

log = logging.getLogger(__name__)

_TICK = 0.5  # seconds
_LEAST_POLL = 0.1  # seconds: polls any closer together would make tiny batches
_FULL_POLL = 20_000  # messages
_BACKLOG = 100_000  # messages: a partition that is so far behind sets the pace for the others
_MOST_AHEAD = 10_000  # milliseconds of arrival time


class Intake:
    def __init__(self, cluster: Cluster, inputs: Sequence[str], reading: Reading, control: Control) -> None:
        self._cluster = cluster
        self._inputs = inputs
        self._control = control
        self._batcher = Batcher(reading)
        self._arrivals: dict[TopicPartition, int] = {}
        self._publisher = Publisher(cluster)
        self._placement = Placement(cluster, self._publisher)
        self._offsets = Offsets(cluster, cluster.topic("intake"))
        self._consumer = consumer(
            cluster,
            group_id=cluster.topic("intake"),
            max_partition_fetch_bytes=8 << 20,
            fetch_max_wait_ms=100,
            metadata_max_age_ms=5000,  # a partition that is added must be seen within the lateness
            session_timeout_ms=SESSION_TIMEOUT * 1000,
            heartbeat_interval_ms=1000,
        )

    async def run(self, clients: AsyncExitStack, drain: bool) -> None:
        gc.set_threshold(1_000_000)  # a poll makes many short-lived objects, and no cycles
        without_wrapping(frozenset(self._inputs))
        await self._publisher.start(clients)
        await self._offsets.start(clients)
        self._consumer.subscribe(self._inputs)
        await clients.enter_async_context(self._consumer)
        spans = await self._offsets.spans(self._partitions())
        for partition, span in spans.items():
            if 0 < (committed := await self._offsets.committed(partition)) < span.start:
                log.error("%s:%d: offsets %d to %d expired unread", *partition, committed, span.start - 1)
        log.info("reading %s", ", ".join(self._inputs))

        ticked = 0.0
        while True:
            began = time.monotonic()
            polled = await self._consumer.getmany(timeout_ms=int(_TICK * 500))
            await self._forward(polled)
            stopping = self._control.stop.is_set()
            if stopping or time.monotonic() - ticked >= _TICK:
                ticked = time.monotonic()
                with suppress(
                    CommitFailedError, IllegalStateError
                ):  # a rebalance: the next owner repeats some
                    await self._report_and_commit()
                if stopping or (drain and await self._offsets.committed_past(spans)):
                    break
            if sum(map(len, polled.values())) < _FULL_POLL:
                await self._control.pause(began + _LEAST_POLL - time.monotonic())

        log.info("read %s", self._batcher)
        if drain and self._batcher.rejected and not self._batcher.flows:
            raise FlowprismError(f"every record was rejected; the last was {self._batcher.last_complaint}")

    def _partitions(self) -> list[TopicPartition]:
        numbers = {topic: self._consumer.partitions_for_topic(topic) or () for topic in self._inputs}
        return [TopicPartition(topic, number) for topic in numbers for number in numbers[topic]]

    def _sources(self, *also: TopicPartition) -> list[str]:
        return sorted(str(Source(*partition)) for partition in {*self._partitions(), *also})

    async def _forward(self, polled: dict[TopicPartition, list[Received]]) -> None:
        sources = self._sources(*polled)
        for partition, records in polled.items():
            began = time.perf_counter()
            messages = await asyncio.to_thread(self._batcher.messages, Source(*partition), records, sources)
            metrics.STAGE_SECONDS.labels("intake").inc(time.perf_counter() - began)
            places = await self._placement.partitions(
                message.key.decode() for message in messages if message.key
            )
            await self._publisher.publish(
                replace(m, partition=places[m.key.decode()]) if m.key else m for m in messages
            )
            if records[-1].timestamp < (time.time() + 86_400) * 1000:  # some producers stamp microseconds
                self._arrivals[partition] = records[-1].timestamp
            self._control.made_progress()

    async def _report_and_commit(self) -> None:
        """Call only when all that was polled has been published."""
        now, consumer = time.time(), self._consumer
        positions = {partition: await consumer.position(partition) for partition in consumer.assignment()}
        ends = await consumer.end_offsets(self._partitions())
        lags = {partition: ends[partition] - at for partition, at in positions.items() if partition in ends}
        arrivals = {partition: self._arrivals[partition] for partition in lags if partition in self._arrivals}
        tick = Tick(
            arrivals={str(Source(*partition)): arrival for partition, arrival in arrivals.items()},
            caught_up=[str(Source(*partition)) for partition, lag in lags.items() if lag == 0],
            sources=self._sources(*lags),
            time=now,
        )
        await self._publisher.publish(to_batches(tick, number) for number in range(self._cluster.partitions))
        self._control.made_progress()
        publish_lag(lags)
        self._keep_abreast(lags, arrivals)
        if positions:
            await consumer.commit(positions)

    def _keep_abreast(self, lags: dict[TopicPartition, int], arrivals: dict[TopicPartition, int]) -> None:
        """Flows read far ahead of a partition with a backlog could only wait in the window agent's memory."""
        slowest = min((at for partition, at in arrivals.items() if lags[partition] > _BACKLOG), default=None)
        ahead = {partition for partition, at in arrivals.items() if slowest and at > slowest + _MOST_AHEAD}
        self._consumer.resume(*self._consumer.paused() - ahead)
        self._consumer.pause(*ahead)

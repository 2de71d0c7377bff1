"""Runs a stage as a Faust agent.

Faust delivers records and shares out partitions, and is never left to commit: the only offset committed is
that of a complete checkpoint. A record is handled only if it is the next one that the state expects.
"""

import asyncio
import logging
import tempfile
import time
from contextlib import AsyncExitStack
from typing import Any

from aiokafka import TopicPartition

from . import faust_app, metrics
from .clients import Offsets, Publisher, publish_lag
from .cluster import Cluster
from .control import Control
from .following import Follower
from .partition import Partition
from .steps import Stage
from .wire import Record, read_header

log = logging.getLogger(__name__)

_MEASURE_EVERY = 1.0  # seconds


class Agent:
    def __init__(self, cluster: Cluster, stage: Stage, control: Control) -> None:
        self._cluster = cluster
        self._stage = stage
        self._control = control
        self._topic = cluster.topic(stage.topic)
        self._all = [TopicPartition(self._topic, number) for number in range(cluster.partitions)]
        self._publisher = Publisher(cluster)
        self._offsets = Offsets(cluster, cluster.topic(stage.name))
        self._follower = Follower(cluster, stage.follows) if stage.follows else None
        self._partitions: dict[int, Partition] = {}
        self._committed: dict[int, int] = {}
        self._lock = asyncio.Lock()  # held while any partition's state is in use
        self._failure: Exception | None = None
        self._finished = False

    async def run(self, clients: AsyncExitStack) -> None:
        await self._publisher.start(clients)
        await self._offsets.start(clients)
        if self._follower:
            await self._follower.start(clients)
            self._stage.take(await self._follower.news())
        folder = clients.enter_context(tempfile.TemporaryDirectory())
        self._app = faust_app.make_app(self._cluster, self._stage.name, self._topic, folder, self._deliver)
        clients.push_async_callback(self._app.stop)
        starting = asyncio.create_task(self._app.start())
        clients.callback(starting.cancel)

        finish: dict[TopicPartition, range] | None = None
        measured = 0.0
        while await self._control.pause(0.1):
            if starting.done():
                starting.result()
            if finish is None and self._control.input_complete():
                await self._publisher.publish(
                    m for part in self._all for m in self._stage.ending(part.partition)
                )
                finish = await self._offsets.spans(self._all)
            await self._checkpoint(
                {partition.partition: span.stop for partition, span in (finish or {}).items()}
            )
            if finish is not None and await self._offsets.committed_past(finish):
                break
            if starting.done() and time.monotonic() - measured >= _MEASURE_EVERY:
                measured = time.monotonic()
                await self._measure()
                if self._follower and (news := await self._follower.news()):
                    async with self._lock:
                        await asyncio.to_thread(self._stage.take, news)

        async with self._lock:
            self._raise_failure()
            self._finished = True
            for partition in self._partitions.values():
                await partition.save(final=True)
            await self._commit()

    async def _deliver(self, message: Any) -> None:
        async with self._lock:
            try:
                if self._failure is None and not self._finished:
                    await self._receive(message)
            except Exception as error:
                self._failure = error

    def _raise_failure(self) -> None:
        if self._failure:  # the state may be half-way through a record
            raise self._failure
        if self._app.crash_reason:
            raise ConnectionError(self._app.crash_reason)

    async def _receive(self, message: Any) -> None:
        number, offset = message.partition, message.offset
        if number not in self._partitions or offset > self._partitions[number].next:
            # Another owner may have gone further.
            (span,) = (await self._offsets.spans([TopicPartition(self._topic, number)])).values()
            partition = self._partitions[number] = Partition(
                self._cluster, self._stage, number, self._publisher
            )
            await partition.load(span.stop)
            if offset > max(partition.next, span.start):
                await self._app.consumer.seek(message.tp, max(partition.next, span.start))
                return
            if offset > partition.next:
                log.error("%s:%d: offsets %d to %d expired unread", *message.tp, partition.next, offset - 1)
        stamp, header = round(message.timestamp * 1000), read_header(message.headers)
        if header is None:
            log.warning("%s:%d: offset %d is not Flowprism's, and is ignored", *message.tp, offset)
        record = Record(offset, stamp, header, message.value) if header else None
        await self._partitions[number].handle(offset, stamp, record)
        self._control.made_progress()

    async def _checkpoint(self, ends: dict[int, int]) -> None:
        """Save the partitions whose turn it is, or that have just come to their entry in `ends`."""
        async with self._lock:
            self._raise_failure()
            if self._partitions and not self._app.rebalancing:
                assigned = self._assigned()
                self._partitions = {
                    number: own for number, own in self._partitions.items() if number in assigned
                }
                for number, partition in self._partitions.items():
                    if partition.due or partition.saved < ends.get(number, 0) <= partition.next:
                        await partition.save()
                await self._commit()

    async def _commit(self) -> None:
        saved = {number: partition.saved for number, partition in self._partitions.items()}
        if saved == self._committed or self._app.rebalancing:
            return
        if await faust_app.commit(self._app, self._topic, saved):
            self._committed = saved

    def _assigned(self) -> set[int]:
        return {partition.partition for partition in self._app.consumer.assignment()}

    async def _measure(self) -> None:
        assigned, lags = self._assigned(), {}
        for source, span in (await self._offsets.spans(self._all)).items():
            if own := self._partitions.get(source.partition):
                lags[source] = span.stop - own.next
            elif source.partition in assigned:
                lags[source] = span.stop - max(await self._offsets.committed(source), span.start)
        publish_lag(lags)
        if not any(lags.values()) and not self._app.rebalancing:
            self._control.made_progress()
        async with self._lock:
            for gauge in (metrics.HELD, metrics.WATERMARK_DELAY, metrics.DRIFT):
                gauge.clear()
            for partition in self._partitions.values():
                partition.step.measure()

"""The aiokafka clients that the services share."""

import asyncio
from collections.abc import Container, Iterable, Sequence
from contextlib import AsyncExitStack
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.consumer.fetcher import PartitionRecords

from . import metrics
from .cluster import Cluster
from .wire import Message

SESSION_TIMEOUT = 10  # seconds before a silent member's partitions go to another


class Publisher:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        # With idempotence, retries keep the order and leave no gap. Dropping repeats by position needs that.
        self._producer = AIOKafkaProducer(**cluster.client(), enable_idempotence=True)

    async def start(self, clients: AsyncExitStack) -> "Publisher":
        await clients.enter_async_context(self._producer)
        return self

    async def publish(self, messages: Iterable[Message]) -> None:
        """Returns once the broker has confirmed them all. Within a partition their order is kept."""
        sent = [
            await self._producer.send(
                self._cluster.topic(message.topic),
                message.value,
                message.key,
                message.partition,
                headers=message.headers(),
            )
            for message in messages
        ]
        await asyncio.gather(*sent)


def consumer(cluster: Cluster, **settings: Any) -> AIOKafkaConsumer:
    defaults = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
    }
    return AIOKafkaConsumer(**cluster.client(), **defaults | settings)


def without_wrapping(topics: Container[str]) -> None:
    """From now on this process's consumers give these topics' records as aiokafka's parser made them.

    They have an offset, a timestamp and a value. Wrapping each took a third of intake's time.
    """
    wrap = PartitionRecords._consumer_record
    PartitionRecords._consumer_record = lambda own, where, record: (
        record if where.topic in topics else wrap(own, where, record)
    )


class Offsets:
    """Looks at a consumer group's offsets from outside."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        self._consumer = consumer(cluster, group_id=group)  # it never subscribes, so it never joins

    async def start(self, clients: AsyncExitStack) -> "Offsets":
        await clients.enter_async_context(self._consumer)
        return self

    async def spans(self, partitions: Sequence[TopicPartition]) -> dict[TopicPartition, range]:
        """The offsets that each partition holds."""
        starts, ends = (
            await self._consumer.beginning_offsets(partitions),
            await self._consumer.end_offsets(partitions),
        )
        return {partition: range(starts[partition], ends[partition]) for partition in partitions}

    async def committed(self, partition: TopicPartition) -> int:
        return await self._consumer.committed(partition) or 0

    async def committed_past(self, spans: dict[TopicPartition, range]) -> bool:
        return all(
            [await self.committed(partition) >= span.stop for partition, span in spans.items() if span]
        )


def publish_lag(lags: dict[TopicPartition, int]) -> None:
    metrics.LAG.clear()
    for partition, lag in lags.items():
        metrics.LAG.labels(*partition).set(max(lag, 0))

"""The aiokafka clients that the services share."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from ..settings import Cluster
from .wire import Message


class Publisher:
    def __init__(self, cluster: Cluster, producer: AIOKafkaProducer) -> None:
        self._cluster = cluster
        self._producer = producer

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


@asynccontextmanager
async def publisher(cluster: Cluster) -> AsyncIterator[Publisher]:
    # Idempotence makes retries keep the order and leave no gap, which dropping repeats by position relies on.
    async with AIOKafkaProducer(**cluster.client(), enable_idempotence=True) as producer:
        yield Publisher(cluster, producer)


def consumer(cluster: Cluster, **settings: Any) -> AIOKafkaConsumer:
    defaults = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
    }
    return AIOKafkaConsumer(**cluster.client(), **defaults | settings)


class Finish:
    """The ends of some partitions at one moment, and whether a consumer group has committed up to them."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        self._consumer = consumer(
            cluster, group_id=group
        )  # it never subscribes, so it does not join the group
        self.ends: dict[TopicPartition, int] = {}

    @classmethod
    @asynccontextmanager
    async def of(
        cls, cluster: Cluster, group: str, partitions: Sequence[TopicPartition]
    ) -> AsyncIterator["Finish"]:
        finish = cls(cluster, group)
        async with finish._consumer as client:
            starts, ends = await client.beginning_offsets(partitions), await client.end_offsets(partitions)
            finish.ends = {partition: end for partition, end in ends.items() if end > starts[partition]}
            yield finish

    async def reached(self) -> bool:
        for partition, end in self.ends.items():
            if (await self._consumer.committed(partition) or 0) < end:
                return False
        return True

"""Follows the topics that hold a stage's settings."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from aiokafka import TopicPartition

from ..feedback.store import Entry
from .clients import consumer
from .cluster import Cluster


class Follower:
    def __init__(self, cluster: Cluster, topics: Sequence[str]) -> None:
        self._names = {TopicPartition(cluster.topic(name), 0): name for name in topics}
        self._consumer = consumer(cluster, max_partition_fetch_bytes=16 << 20, fetch_max_wait_ms=50)

    async def start(self, clients: AsyncExitStack) -> None:
        await clients.enter_async_context(self._consumer)
        self._consumer.assign(list(self._names))

    async def news(self) -> dict[str, list[Entry]]:
        """All that has been written since the last call."""
        found: dict[str, list[Entry]] = {}
        for partition, end in (await self._consumer.end_offsets(list(self._names))).items():
            while await self._consumer.position(partition) < end:
                records = (await self._consumer.getmany(partition, timeout_ms=500)).get(partition, ())
                entries = (Entry(record.offset, record.timestamp, record.value or b"") for record in records)
                found.setdefault(self._names[partition], []).extend(entries)
        return found

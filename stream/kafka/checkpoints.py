"""Keeps a partition's state, with the offset that it stands at, in a compacted topic.

State follows from the log alone, so any complete checkpoint is valid, whoever wrote it, and the one
furthest on wins. Every checkpoint has keys of its own, and a writer deletes only those behind its own.
A former owner can therefore neither overwrite nor delete its successor's.
"""

from typing import Any

from aiokafka import TopicPartition

from .. import blobs
from . import clients
from .cluster import Cluster
from .wire import Message, Parts, in_parts, read_header


class Checkpoints:
    def __init__(self, cluster: Cluster, topic: str, partition: int, publisher: clients.Publisher) -> None:
        self._cluster = cluster
        self._topic = topic
        self._partition = partition
        self._publisher = publisher
        self._keys: dict[
            bytes, list[int]
        ] = {}  # of the parts in the topic, with their checkpoints' positions

    async def load(self) -> Any:
        """The furthest complete checkpoint, or None."""
        partition = TopicPartition(self._cluster.topic(self._topic), self._partition)
        parts = Parts()
        best: tuple[list[int], bytes] | None = None
        async with clients.consumer(
            self._cluster, max_partition_fetch_bytes=16 << 20, fetch_max_wait_ms=50
        ) as reader:
            reader.assign([partition])
            # The end is asked for again each time, in case a newer checkpoint replaces the one being read.
            while await reader.position(partition) < (await reader.end_offsets([partition]))[partition]:
                for record in (await reader.getmany(timeout_ms=500)).get(partition, ()):
                    if record.value is None:
                        self._keys.pop(record.key, None)
                    elif header := read_header(record.headers):
                        self._keys[record.key] = header["position"]
                        blob = parts.add(header, record.value)
                        if blob and (best is None or header["position"] >= best[0]):
                            best = header["position"], blob
        return blobs.loads(best[1]) if best else None

    async def save(self, blob: bytes, position: list[int]) -> None:
        messages = list(in_parts(self._topic, self._partition, blob, position))
        await self._publisher.publish(messages)
        behind = [key for key, other in self._keys.items() if other < position]
        await self._publisher.publish(Message(self._topic, self._partition, key, None) for key in behind)
        self._keys = {key: other for key, other in self._keys.items() if other >= position}
        self._keys |= {message.key: position for message in messages if message.key}

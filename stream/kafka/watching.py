"""Looks at a running pipeline from outside: its topics' new messages, and how its groups keep up."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from ..errors import FlowprismError
from ..feedback.store import Entry
from .admin import explained, partition_counts
from .cluster import SERVICES, Cluster
from .store import entry_of, missing_topic

_PATIENCE = 5000  # milliseconds for the broker's answer
_TIMEOUTS = {"bootstrap_timeout_ms": _PATIENCE, "request_timeout_ms": _PATIENCE}
_SAMPLES = 300
_RATE_OVER = 10.0  # seconds
# A stage commits only at its checkpoints, which come every five minutes while its input is idle.
_OVERDUE = {"intake": 60, "window": 360, "score": 360}  # seconds
_INPUTS = {"window": "batches", "score": "graphs"}


@dataclass(frozen=True)
class Service:
    name: str
    topics: list[str]
    running: bool  # its group has a member
    lag: int  # messages past its committed offsets
    behind: bool  # some of those are overdue


@dataclass(frozen=True)
class Pipeline:
    services: list[Service]
    rates: list[tuple[float, float]]  # epoch seconds, and the messages a second that intake had been reading
    rejected: int  # that the topic still holds


def _has_members(client: KafkaAdminClient, group: str) -> bool:
    try:
        return bool(client.describe_groups([group])[group]["members"])
    except ValueError:  # kafka-python cannot decode what a Faust member says of itself
        return True


class Watcher:
    """For one thread at a time. After an error it connects afresh, and carries on where it was."""

    def __init__(self, cluster: Cluster) -> None:
        # Open clients log each attempt to reconnect, and what matters reaches us as an error.
        logging.getLogger("kafka.net.manager").addHandler(logging.NullHandler())
        self._cluster = cluster
        self._clients: tuple[KafkaAdminClient, KafkaConsumer] | None = None
        self._next: dict[str, int] = {}
        self._read: deque[tuple[float, int]] = deque(maxlen=_SAMPLES)
        self._rates: deque[tuple[float, float]] = deque(maxlen=_SAMPLES)
        with self._connected():
            self._topics: dict[str, int] = {}

    @contextmanager
    def _connected(self) -> Iterator[tuple[KafkaAdminClient, KafkaConsumer]]:
        with explained(self._cluster):
            try:
                self._clients = self._clients or (
                    KafkaAdminClient(**self._cluster.client(), **_TIMEOUTS),
                    KafkaConsumer(
                        **self._cluster.client(),
                        auto_offset_reset="earliest",
                        fetch_max_wait_ms=20,
                        max_partition_fetch_bytes=8 << 20,
                    ),
                )
                yield self._clients
            except FlowprismError:
                raise
            except Exception:
                self.close()
                raise

    def close(self) -> None:
        clients, self._clients, self._topics = self._clients, None, {}
        for client in clients or ():
            client.close()

    def _partitions(self, client: KafkaAdminClient, topic: str) -> list[TopicPartition]:
        if topic not in self._topics:
            self._topics = partition_counts(client)
        if topic not in self._topics:
            raise missing_topic(topic)
        return [TopicPartition(topic, number) for number in range(self._topics[topic])]

    def news(self, name: str, most: int, last: int | None = None) -> list[Entry]:
        """The next messages, or none once it is read to its end. With `last`, older ones are passed over."""
        with self._connected() as (client, consumer):
            ends = consumer.end_offsets(self._partitions(client, self._cluster.topic(name)), _PATIENCE)
            for partition, end in ends.items():
                start = self._next.get(str(partition), 0)
                start = start if start <= end else 0  # the topic has been made again
                start = max(start, end - last) if last else start
                if start == end:
                    continue
                if consumer.assignment() != {partition} or consumer.position(partition, _PATIENCE) != start:
                    consumer.assign([partition])
                    first = consumer.beginning_offsets([partition], _PATIENCE)[partition]
                    consumer.seek(partition, start := max(start, first))
                records = consumer.poll(_PATIENCE, max_records=most).get(partition, []) if start < end else []
                self._next[str(partition)] = records[-1].offset + 1 if records else start
                if records:
                    return list(map(entry_of, records))
        return []

    def pipeline(self) -> Pipeline:
        with self._connected() as (client, consumer):
            self._topics = partition_counts(client)
            rejected = self._partitions(client, self._cluster.topic("rejected"))
            firsts, ends = (
                consumer.beginning_offsets(rejected, _PATIENCE),
                consumer.end_offsets(rejected, _PATIENCE),
            )
            services = [self._service(client, consumer, name) for name in SERVICES]
        return Pipeline(services, list(self._rates), sum(ends.values()) - sum(firsts.values()))

    def _service(self, client: KafkaAdminClient, consumer: KafkaConsumer, name: str) -> Service:
        group = self._cluster.topic(name)
        committed = {at: own.offset for at, own in client.list_group_offsets(group).get(group, {}).items()}
        if name in _INPUTS:
            topics = {self._cluster.topic(_INPUTS[name])}
        else:  # its offsets tell which topics `run --topic` gave it
            topics = {partition.topic for partition in committed} or set(self._cluster.inputs)
            self._note_rate(sum(committed.values()) if committed else None)
        topics &= self._topics.keys()
        partitions = [partition for topic in topics for partition in self._partitions(client, topic)]
        firsts, ends = (
            consumer.beginning_offsets(partitions, _PATIENCE),
            consumer.end_offsets(partitions, _PATIENCE),
        )
        done = {partition: max(committed.get(partition, 0), firsts[partition]) for partition in partitions}
        due = consumer.offsets_for_times(
            dict.fromkeys(partitions, int((time.time() - _OVERDUE[name]) * 1000)), _PATIENCE
        )
        return Service(
            name,
            sorted(topics),
            _has_members(client, group),
            sum(max(ends[at] - done[at], 0) for at in partitions),
            any(done[at] < (due[at].offset if due.get(at) else ends[at]) for at in partitions),
        )

    def _note_rate(self, read: int | None) -> None:
        if read is None:
            return
        now = time.time()
        if self._read:
            then, before = next((s for s in self._read if now - s[0] <= _RATE_OVER), self._read[-1])
            self._rates.append((now, max(read - before, 0) / (now - then)))
        self._read.append((now, read))

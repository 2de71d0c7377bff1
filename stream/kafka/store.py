"""The store's logs as Kafka topics, for the commands. The services write and follow the same topics."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import takewhile

import polars as pl
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from ..errors import FlowprismError
from ..feedback.store import Entry, Log
from ..windows.live import POSITION, Batch
from .admin import admin, explained, partition_counts
from .cluster import Cluster
from .wire import Record, from_batches, read_header


def missing_topic(topic: str) -> FlowprismError:
    return FlowprismError(f"there is no topic {topic}; check --prefix, or start `flowprism run`")


def read_topic(
    cluster: Cluster, name: str, since: float = 0, follow: bool = False
) -> Iterator[list[ConsumerRecord]]:
    """From `since` (epoch seconds) or the oldest that is kept, to the present or, with `follow`, for ever."""
    topic = cluster.topic(name)
    with explained(cluster):
        with admin(cluster) as client:
            while topic not in (counts := partition_counts(client)):
                if not follow:
                    raise missing_topic(topic)
                time.sleep(1)
        partitions = [TopicPartition(topic, number) for number in range(counts[topic])]
        settings = {
            "auto_offset_reset": "earliest",
            "fetch_max_wait_ms": 100,
            "max_partition_fetch_bytes": 16 << 20,
        }
        with closing(KafkaConsumer(**cluster.client(), **settings)) as consumer:
            consumer.assign(partitions)
            ends = consumer.end_offsets(partitions)
            if since:
                for partition, found in consumer.offsets_for_times(
                    dict.fromkeys(partitions, int(since * 1000))
                ).items():
                    consumer.seek(partition, found.offset if found else ends[partition])
            while follow or any(consumer.position(partition) < end for partition, end in ends.items()):
                yield [record for records in consumer.poll(500).values() for record in records]


def entry_of(record: ConsumerRecord) -> Entry:
    return Entry(record.offset, record.timestamp, record.value or b"")


class KafkaStore:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def append(self, log: Log, values: Iterable[bytes]) -> None:
        cluster = self._cluster
        next(
            read_topic(cluster, log, time.time()), None
        )  # a broker would make a missing topic, with wrong settings
        with explained(cluster), closing(KafkaProducer(**cluster.client())) as producer:
            for sent in [producer.send(cluster.topic(log), value, partition=0) for value in values]:
                sent.get(60)

    def read(self, log: Log) -> Iterator[Entry]:
        return (entry_of(record) for records in read_topic(self._cluster, log) for record in records)

    def between(self, log: Log, since: int, until: int) -> Iterator[Entry]:
        records = (record for batch in read_topic(self._cluster, log, since / 1000) for record in batch)
        return takewhile(lambda entry: entry.time <= until, map(entry_of, records))


def recent_flows(cluster: Cluster, seconds: float, most: int) -> pl.DataFrame:
    """What intake has read in the last so many seconds, each flow once, up to about `most`."""
    frames, count = [], 0
    for record in (
        r for records in read_topic(cluster, "batches", max(time.time() - seconds, 0)) for r in records
    ):
        header = read_header(record.headers)
        batch = header and from_batches(Record(record.offset, record.timestamp, header, record.value))
        if isinstance(batch, Batch) and not {"record", "device"} & set(batch.flows.columns):
            frames.append(batch.flows.with_columns(site=pl.lit(batch.site), source=pl.lit(batch.source)))
            if (count := count + len(batch.flows)) >= most:
                break
    if not frames:
        raise FlowprismError(
            f"{cluster.topic('batches')} has no flows of that time; is `flowprism run intake` running?"
        )
    return pl.concat(frames).unique(["source", *POSITION], maintain_order=True).drop("source", *POSITION)

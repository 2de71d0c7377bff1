"""Reads the alerts topic, giving each alert once."""

import logging
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import closing

import orjson
from kafka import KafkaConsumer, TopicPartition

from ..alerts.alert import Alert
from ..errors import FlowprismError
from .admin import admin, explained, partition_counts
from .cluster import Cluster

log = logging.getLogger(__name__)

_REMEMBERED = 1_000_000  # ids; a repeat follows its original by one checkpoint at most


def read_alerts(cluster: Cluster, follow: bool) -> Iterator[list[Alert]]:
    """From the oldest that is kept, to the present or, with `follow`, for ever."""
    topic = cluster.topic("alerts")
    with explained(cluster):
        with admin(cluster) as client:
            while topic not in (counts := partition_counts(client)):
                if not follow:
                    raise FlowprismError(
                        f"there is no topic {topic}; check --prefix, or start `flowprism run`"
                    )
                time.sleep(1)
        partitions = [TopicPartition(topic, number) for number in range(counts[topic])]
        seen: OrderedDict[str, None] = OrderedDict()
        with closing(
            KafkaConsumer(**cluster.client(), auto_offset_reset="earliest", fetch_max_wait_ms=100)
        ) as consumer:
            consumer.assign(partitions)
            ends = consumer.end_offsets(partitions)
            while follow or any(consumer.position(partition) < end for partition, end in ends.items()):
                alerts = []
                for record in (record for records in consumer.poll(500).values() for record in records):
                    try:
                        alert = Alert(**orjson.loads(record.value))
                    except (orjson.JSONDecodeError, TypeError):
                        log.warning("%s, offset %d is not an alert", topic, record.offset)
                        continue
                    if alert.id not in seen:
                        alerts.append(alert)
                        seen[alert.id] = None
                        if len(seen) > _REMEMBERED:
                            seen.popitem(last=False)
                yield alerts

"""Sends files' flows to a topic, as a collector would: JSON in our own layout, spread over the partitions."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count

import numpy as np
import polars as pl
from kafka import KafkaProducer

from ..flows import SECOND
from ..records import as_records
from .admin import admin, explained
from .cluster import Cluster
from .topics import ensure

_LONGEST_PAUSE = 3.0  # seconds: a capture's nights are not waited out
_CONFIRM_EVERY = 20_000  # flows


def replay(
    ordered: Iterator[pl.DataFrame], cluster: Cluster, topic: str | None, speed: float, per_message: int
) -> set[str]:
    """Messages carry the present time, so a broker never expires an old capture. Returns the topics used.

    Without `topic`, flows and readings each go to their own.
    """
    with explained(cluster):
        with admin(cluster) as client:
            topics = (topic, topic) if topic else cluster.inputs
            counts, used = ensure(client, dict.fromkeys(topics, (cluster.partitions, {}))), set()
        settings = {"linger_ms": 20, "batch_size": 1 << 18, "metrics_enabled": False}
        with closing(KafkaProducer(**cluster.client(), **settings)) as producer:
            partitions, due, previous = count(), time.monotonic(), None
            for flows in (piece for batch in ordered for piece in _pieces(batch)):
                used.add(topic := topics["device" in flows.columns])
                lines = as_records(flows).write_ndjson().encode().splitlines()
                ends = flows["end"].to_numpy()
                if previous is None:
                    due, previous = time.monotonic(), ends[0]
                pauses = np.minimum(np.diff(ends, prepend=previous) / (SECOND * speed), _LONGEST_PAUSE)
                dues = (due + np.cumsum(pauses)).tolist()
                due, previous = dues[-1], ends[-1]
                sent = []
                for start in range(0, len(lines), per_message):
                    stop = min(start + per_message, len(lines))
                    if (wait := dues[stop - 1] - time.monotonic()) > 0.005:
                        time.sleep(wait)
                    sent.append(
                        producer.send(
                            topic, b"\n".join(lines[start:stop]), partition=next(partitions) % counts[topic]
                        )
                    )
                producer.flush()
                for result in sent:
                    if result.failed():
                        raise result.exception
    return used


def _pieces(batch: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Each of flows or of readings, in the order of time."""
    if "device" not in batch.columns or not batch["device"].has_nulls():
        yield from batch.iter_slices(_CONFIRM_EVERY)
        return
    for _, run in batch.group_by(pl.col("device").is_null().rle_id().alias("run"), maintain_order=True):
        yield from (run if run["device"][0] else run.drop("device")).iter_slices(_CONFIRM_EVERY)

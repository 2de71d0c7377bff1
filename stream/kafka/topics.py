"""Makes Flowprism's topics, or checks those that exist."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from uuid import uuid4

import orjson
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors

from ..errors import FlowprismError
from ..settings import Cluster

_DAY = 86_400_000
_CHECKPOINTS = {
    "cleanup.policy": "compact",
    "segment.bytes": 64 << 20,
    "segment.ms": 600_000,
    "min.cleanable.dirty.ratio": 0.1,
    "delete.retention.ms": 3_600_000,
}


@dataclass(frozen=True)
class _Topic:
    by_site: bool  # such topics all have the same number of partitions; the others have one
    configs: Mapping[str, object]


TOPICS = {
    "setup": _Topic(False, {"cleanup.policy": "compact"}),
    "batches": _Topic(True, {"cleanup.policy": "delete", "retention.ms": 3 * _DAY}),
    "graphs": _Topic(True, {"cleanup.policy": "delete", "retention.ms": 3 * _DAY}),
    "window-checkpoints": _Topic(True, _CHECKPOINTS),
    "score-checkpoints": _Topic(True, _CHECKPOINTS),
    "alerts": _Topic(False, {"cleanup.policy": "delete", "retention.ms": 90 * _DAY}),
    "rejected": _Topic(
        False, {"cleanup.policy": "delete", "retention.ms": 7 * _DAY, "retention.bytes": 1 << 30}
    ),
}


@contextmanager
def explained(cluster: Cluster) -> Iterator[None]:
    """Turn kafka-python's errors into ours."""
    try:
        yield
    except (errors.KafkaTimeoutError, errors.KafkaConnectionError) as error:
        raise FlowprismError(f"no answer from Kafka at {','.join(cluster.kafka)} ({error})") from error
    except errors.KafkaError as error:
        raise FlowprismError(f"Kafka at {','.join(cluster.kafka)} refused: {error}") from error


def admin(cluster: Cluster) -> closing[KafkaAdminClient]:
    return closing(KafkaAdminClient(**cluster.client(), bootstrap_timeout_ms=8000))


def partition_counts(client: KafkaAdminClient) -> dict[str, int]:
    return {topic["name"]: len(topic["partitions"]) for topic in client.describe_topics()}


def ensure(
    client: KafkaAdminClient, wanted: Mapping[str, tuple[int, Mapping[str, object]]]
) -> dict[str, int]:
    """Make the missing topics, given with their partitions and settings. Returns the real counts."""
    existing = partition_counts(client)
    for name, (partitions, configs) in wanted.items():
        if name in existing:
            continue
        options = {
            "num_partitions": partitions,
            "replication_factor": min(3, len(client.describe_cluster()["brokers"])),
            "configs": {key: str(value) for key, value in configs.items()},
        }
        with suppress(errors.TopicAlreadyExistsError):  # another service was quicker
            client.create_topics({name: options})
    client.wait_for_topics(list(wanted))
    return {name: count for name, count in partition_counts(client).items() if name in wanted}


def prepare(cluster: Cluster, inputs: Sequence[str]) -> Cluster:
    """Make what is missing. Returns the cluster with the number of partitions that sites are spread over."""
    with explained(cluster), admin(cluster) as client:
        existing = partition_counts(client)
        for topic in inputs:
            if topic not in existing and topic != cluster.topic("flows"):
                raise FlowprismError(f"the input topic {topic!r} does not exist")
        ensure(client, {cluster.topic("setup"): (1, TOPICS["setup"].configs)})
        partitions = _agreed_partitions(cluster, existing.get(cluster.topic("batches"), cluster.partitions))
        wanted = {
            cluster.topic(name): (partitions if t.by_site else 1, t.configs) for name, t in TOPICS.items()
        }
        counts = ensure(client, wanted | dict.fromkeys(inputs, (cluster.partitions, {})))
    for name, (needed, _) in wanted.items():
        if counts[name] < needed:
            raise FlowprismError(f"{name} has {counts[name]} partitions and needs {needed}; add the rest")
    return replace(cluster, partitions=partitions)


def _agreed_partitions(cluster: Cluster, proposed: int) -> int:
    """The first number ever written stands, so that adding partitions never moves a site from its state."""
    partition = TopicPartition(cluster.topic("setup"), 0)
    with closing(
        KafkaConsumer(**cluster.client(), auto_offset_reset="earliest", fetch_max_wait_ms=50)
    ) as consumer:
        consumer.assign([partition])
        if consumer.beginning_offsets([partition]) == consumer.end_offsets([partition]):
            with closing(KafkaProducer(**cluster.client())) as producer:
                value = orjson.dumps({"format_version": 1, "partitions": proposed})
                producer.send(partition.topic, value, uuid4().bytes, partition=0).get(30)
        records = consumer.poll(30_000, max_records=1)
        if not records:
            raise FlowprismError(f"cannot read {partition.topic}")
        return int(orjson.loads(records[partition][0].value)["partitions"])

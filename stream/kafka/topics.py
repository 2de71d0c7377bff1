"""Makes Flowprism's topics, or checks those that exist."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from uuid import uuid4

import orjson
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.structs import OffsetAndMetadata

from ..errors import FlowprismError
from ..feedback.store import WINDOW_BYTES, WINDOW_DAYS
from .admin import admin, explained, partition_counts
from .cluster import Cluster, Unreachable

log = logging.getLogger(__name__)

Configs = Mapping[str, object]
_DAY = 86_400_000
_LEAST_MESSAGE = 1_000_000
FOR_EVER = {"cleanup.policy": "delete", "retention.ms": -1, "retention.bytes": -1}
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
    configs: Configs


TOPICS = {
    "setup": _Topic(False, {"cleanup.policy": "compact"}),
    "batches": _Topic(True, {"cleanup.policy": "delete", "retention.ms": 3 * _DAY, "retention.bytes": -1}),
    "graphs": _Topic(True, {"cleanup.policy": "delete", "retention.ms": 3 * _DAY, "retention.bytes": -1}),
    "window-checkpoints": _Topic(True, _CHECKPOINTS),
    "score-checkpoints": _Topic(True, _CHECKPOINTS),
    "alerts": _Topic(False, {"cleanup.policy": "delete", "retention.ms": 90 * _DAY}),
    "windows": _Topic(
        False,
        {"cleanup.policy": "delete", "retention.ms": WINDOW_DAYS * _DAY, "retention.bytes": WINDOW_BYTES},
    ),
    **dict.fromkeys(("feedback", "allowlist", "models"), _Topic(False, FOR_EVER)),
    "rejected": _Topic(
        False, {"cleanup.policy": "delete", "retention.ms": 7 * _DAY, "retention.bytes": 1 << 30}
    ),
}


def ensure(client: KafkaAdminClient, wanted: Mapping[str, tuple[int, Configs]]) -> dict[str, int]:
    """Make the missing topics, given with their partitions and settings. Returns the real counts."""
    existing = partition_counts(client)
    forbidden = []
    for name, (partitions, configs) in wanted.items():
        if name in existing:
            continue
        options = {
            "num_partitions": partitions,
            "replication_factor": min(3, len(client.describe_cluster()["brokers"])),
            "configs": {key: str(value) for key, value in configs.items()},
        }
        try:
            client.create_topics({name: options})
        except errors.TopicAlreadyExistsError:
            continue  # another service was quicker
        except (errors.AuthorizationError, errors.PolicyViolationError):
            settings = "".join(f" --config {key}={value}" for key, value in configs.items())
            forbidden.append(
                f"\n  kafka-topics.sh --create --topic {name} --partitions {partitions}{settings}"
            )
    if forbidden:
        raise FlowprismError(
            "these topics are missing, and this user may not create them:" + "".join(forbidden)
        )
    client.wait_for_topics(list(wanted))
    return {name: count for name, count in partition_counts(client).items() if name in wanted}


def prepare(cluster: Cluster, inputs: Sequence[str], start: str = "earliest") -> Cluster:
    """Make what is missing. Returns the cluster with the number of partitions that sites are spread over."""
    with explained(cluster), admin(cluster) as client:
        existing = partition_counts(client)
        for topic in inputs:
            if topic not in existing and topic not in cluster.inputs:
                raise FlowprismError(f"the input topic {topic!r} does not exist, or this user may not see it")
            if topic in map(cluster.topic, TOPICS):
                raise FlowprismError(f"{topic} is one of Flowprism's own topics, and cannot be its input")
        proposed = existing.get(cluster.topic("batches"), cluster.partitions)
        wanted = {
            cluster.topic(name): (proposed if t.by_site else 1, t.configs) for name, t in TOPICS.items()
        }
        counts = ensure(client, wanted | dict.fromkeys(inputs, (cluster.partitions, {})))
        check_configs(client, {name: configs for name, (_, configs) in wanted.items()})
        partitions = _agreed_partitions(cluster, counts[cluster.topic("batches")])
        for name in (cluster.topic(name) for name, topic in TOPICS.items() if topic.by_site):
            if counts[name] < partitions:
                raise FlowprismError(
                    f"{name} has {counts[name]} partitions and needs {partitions}; add the rest"
                )
            if counts[name] > partitions:
                log.warning(
                    "%s has %d partitions, but sites stay on the first %d", name, counts[name], partitions
                )
        if start == "latest":
            _skip_to_end(cluster, {topic: counts[topic] for topic in inputs})
    return replace(cluster, partitions=partitions)


def check_configs(client: KafkaAdminClient, wanted: Mapping[str, Configs]) -> None:
    """Refuse the settings that would lose data."""
    resources = [ConfigResource("topic", name) for name in wanted]
    found = client.describe_configs(resources, config_filter="all").get("topic", {})
    for name, configs in wanted.items():
        actual = {key: entry["value"] for key, entry in found.get(name, {}).items()}
        if not actual:
            log.warning("the settings of %s cannot be checked without the right to describe them", name)
        elif actual["cleanup.policy"] != configs["cleanup.policy"]:
            raise FlowprismError(
                f"{name} has cleanup.policy={actual['cleanup.policy']}, which would lose data; "
                f"set it to {configs['cleanup.policy']}"
            )
        elif configs == FOR_EVER and (actual["retention.ms"], actual["retention.bytes"]) != ("-1", "-1"):
            raise FlowprismError(f"{name} must be kept for ever: set retention.ms and retention.bytes to -1")
        elif int(actual["max.message.bytes"]) < _LEAST_MESSAGE:
            raise FlowprismError(f"{name} needs a max.message.bytes of at least {_LEAST_MESSAGE}")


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
            raise Unreachable(f"cannot read {partition.topic}")
        return int(orjson.loads(records[partition][0].value)["partitions"])


def _skip_to_end(cluster: Cluster, inputs: Mapping[str, int]) -> None:
    """Only a topic that intake has never read is skipped, so a restart never passes over anything."""
    settings = {
        "group_id": cluster.topic("intake"),
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
    }
    with closing(KafkaConsumer(**cluster.client(), **settings)) as consumer:
        for topic, count in inputs.items():
            partitions = [TopicPartition(topic, number) for number in range(count)]
            consumer.assign(partitions)
            if all(consumer.committed(partition) is None for partition in partitions):
                ends = consumer.end_offsets(partitions)
                consumer.commit(
                    {partition: OffsetAndMetadata(end, "", -1) for partition, end in ends.items()}
                )

"""The topic of the forwarder's receipts, which is made only where a forwarder runs."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from kafka import KafkaProducer

from ..feedback.store import Log, Store
from .admin import admin, explained
from .cluster import Cluster
from .store import KafkaStore
from .topics import FOR_EVER, check_configs, ensure


class _Connected(KafkaStore):
    """A receipt follows each alert, which is too often to connect for."""

    def __init__(self, cluster: Cluster, producer: KafkaProducer) -> None:
        super().__init__(cluster)
        self._producer = producer

    def append(self, log: Log, values: Iterable[bytes]) -> None:
        for sent in [self._producer.send(self._cluster.topic(log), value, partition=0) for value in values]:
            sent.get(60)


@contextmanager
def receipt_store(cluster: Cluster) -> Iterator[Store]:
    topic = cluster.topic("forwarded")
    with explained(cluster):
        with admin(cluster) as client:
            ensure(client, {topic: (1, FOR_EVER)})
            check_configs(client, {topic: FOR_EVER})
        with closing(KafkaProducer(**cluster.client())) as producer:
            yield _Connected(cluster, producer)

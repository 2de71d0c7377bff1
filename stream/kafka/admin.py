"""kafka-python's admin client, with its errors put in our words."""

import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kafka import KafkaAdminClient, errors

from ..errors import FlowprismError
from .cluster import Cluster, Unreachable


@contextmanager
def explained(cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except (errors.KafkaError, ssl.SSLError) as error:
        where = f"Kafka at {cluster.address}"
        if isinstance(error, errors.SaslAuthenticationFailedError):
            raise FlowprismError(
                f"{where} did not accept the password of {cluster.sasl_username!r}"
            ) from error
        if isinstance(error, ssl.SSLError) or "CERTIFICATE" in str(error):
            raise FlowprismError(f"TLS to {where} failed; check --tls-ca and --tls-cert ({error})") from error
        if isinstance(error, errors.RetriableError):
            raise Unreachable(f"no answer from {where} over {cluster.protocol} ({error})") from error
        raise FlowprismError(f"{where} refused: {error}") from error


def admin(cluster: Cluster) -> closing[KafkaAdminClient]:
    return closing(KafkaAdminClient(**cluster.client(), bootstrap_timeout_ms=8000))


def partition_counts(client: KafkaAdminClient) -> dict[str, int]:
    """Of every topic that we may see. Asking for one by name could make the broker create it."""
    return {topic["name"]: len(topic["partitions"]) for topic in client.describe_topics()}

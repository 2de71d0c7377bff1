"""kafka-python's admin client, with its errors put in our words."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kafka import KafkaAdminClient, errors

from ..errors import FlowprismError
from .cluster import Cluster, Unreachable


class _Causes(logging.Handler):
    """kafka-python only logs why a first connection failed, and then raises a plain timeout."""

    first: BaseException | None = None  # the last attempt is often cut short by that timeout

    def emit(self, record: logging.LogRecord) -> None:
        for item in record.args or ():
            if isinstance(item, BaseException) and not isinstance(item, errors.KafkaTimeoutError):
                self.first = self.first or item


@contextmanager
def explained(cluster: Cluster) -> Iterator[None]:
    causes, logger = _Causes(), logging.getLogger("kafka.net.manager")
    logger.setLevel(logging.WARNING)
    logger.propagate = False
    logger.addHandler(causes)
    try:
        yield
    except errors.KafkaError as error:
        cause = (causes.first or error) if isinstance(error, errors.KafkaTimeoutError) else error
        where = f"Kafka at {cluster.address}"
        if isinstance(cause, errors.SaslAuthenticationFailedError):
            raise FlowprismError(
                f"{where} did not accept the password of {cluster.sasl_username!r}"
            ) from error
        if "certificate" in str(cause).lower():
            raise FlowprismError(f"TLS to {where} failed; check --tls-ca and --tls-cert ({cause})") from error
        if "disconnected" in str(cause):  # at times a broker's only answer to a wrong PLAIN password
            advice = "check --security-protocol" + ", the mechanism and the password" * bool(
                cluster.sasl_username
            )
            raise Unreachable(f"{where} hung up on {cluster.protocol}; {advice}") from error
        if isinstance(cause, errors.RetriableError | OSError):
            raise Unreachable(f"no answer from {where} over {cluster.protocol} ({cause})") from error
        raise FlowprismError(f"{where} refused: {cause}") from error
    finally:
        logger.removeHandler(causes)


def admin(cluster: Cluster) -> closing[KafkaAdminClient]:
    return closing(KafkaAdminClient(**cluster.client(), bootstrap_timeout_ms=5000))


def partition_counts(client: KafkaAdminClient) -> dict[str, int]:
    """Of every topic that we may see. Asking for one by name could make the broker create it."""
    return {topic["name"]: len(topic["partitions"]) for topic in client.describe_topics()}

"""Faust, set up so that it neither loses records nor commits by itself. All use of its insides is here."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import faust
import mode
from faust.types import TP

from .clients import SESSION_TIMEOUT
from .cluster import Cluster


def make_app(
    cluster: Cluster, name: str, topic: str, folder: str, receive: Callable[[Any], Awaitable[None]]
) -> faust.App:
    """An app whose one agent passes each message of the topic to `receive`, one at a time."""
    app = faust.App(
        cluster.topic(name),
        broker=[f"kafka://{server}" for server in cluster.kafka],
        broker_client_id=cluster.prefix,
        broker_credentials=_credentials(cluster),
        broker_session_timeout=SESSION_TIMEOUT,
        broker_heartbeat_interval=1,
        broker_max_poll_records=64,
        consumer_auto_offset_reset="earliest",
        consumer_max_fetch_size=16 << 20,
        stream_buffer_maxsize=32,  # a slow stage causes lag, not a growing queue
        stream_wait_empty=False,  # or a rebalance would wait for acknowledgements that never come
        stream_recovery_delay=0,
        agent_supervisor=mode.CrashingSupervisor,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,  # its web server would bind every interface
        datadir=folder,
        loop=asyncio.get_running_loop(),
    )

    async def consume(stream: Any) -> None:
        # Faust lets a fetch wait 1.5 s for idle partitions, and a busy one's next fetch queues behind it.
        app.consumer._thread._consumer._fetcher._fetch_max_wait_ms = 50  # type: ignore[attr-defined]
        async for event in stream.noack().events():
            await receive(event.message)

    channel = app.topic(topic, key_serializer="raw", value_serializer="raw", acks=False, allow_empty=True)
    app.agent(channel, name=name)(consume)
    return app


async def commit(app: faust.App, topic: str, offsets: dict[int, int]) -> bool:
    """Commit chosen offsets, by partition. False if a rebalance came between."""
    by_partition = {TP(topic, number): offset for number, offset in offsets.items()}
    return bool(await app.consumer._commit(by_partition))  # type: ignore[attr-defined]


def _credentials(cluster: Cluster) -> faust.SASLCredentials | faust.SSLCredentials | None:
    client = cluster.client()
    if "sasl_mechanism" in client:
        return faust.SASLCredentials(
            username=client["sasl_plain_username"],
            password=client["sasl_plain_password"],
            mechanism=client["sasl_mechanism"],
            ssl_context=client.get("ssl_context"),
        )
    return faust.SSLCredentials(client["ssl_context"]) if "ssl_context" in client else None

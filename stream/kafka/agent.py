"""Runs a step as a Faust agent. Its order is: handle, publish, wait for the broker, checkpoint, commit.

Faust delivers records and shares out partitions, and is never left to commit: the only offset committed is
that of a complete checkpoint. A record is handled only if it is the next one that the state expects.
"""

import asyncio
import logging
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

import faust
import mode
from aiokafka import TopicPartition
from faust.types import TP

from ..settings import Cluster
from ..windows.positions import Seen
from . import blobs, clients
from .checkpoints import Checkpoints
from .control import Control
from .steps import Step
from .wire import Record, read_header

log = logging.getLogger(__name__)

_CHECKPOINT_EVERY = 15.0  # seconds
_CHECKPOINT_IDLE_EVERY = 300.0  # when only ticks have come


@dataclass
class _Partition:
    step: Step
    checkpoints: Checkpoints
    seen: Seen
    saved: int  # the offset that the last checkpoint stands at
    committed: int = 0
    saved_at: float = field(default_factory=time.monotonic)
    changed: bool = False

    @property
    def next(self) -> int:
        return self.seen.offset + 1


class Agent:
    def __init__(self, cluster: Cluster, name: str, topic: str, make_step: Callable[[int], Step]) -> None:
        self._cluster = cluster
        self._name = name
        self._topic = cluster.topic(topic)
        self._make_step = make_step
        self._partitions: dict[int, _Partition] = {}
        self._lock = asyncio.Lock()  # held while any partition's state is in use
        self._failure: BaseException | None = None

    async def run(
        self, control: Control, before_finish: Callable[[clients.Publisher], Awaitable[None]] | None = None
    ) -> None:
        async with AsyncExitStack() as stack:
            self._publisher = await stack.enter_async_context(clients.publisher(self._cluster))
            self._app = app = self._make_app(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.push_async_callback(app.stop)
            starting = asyncio.create_task(app.start())
            stack.callback(starting.cancel)
            finish = None
            while await control.pause(0.1):
                self._raise_failure(starting)
                if finish is None and control.input_complete():
                    if before_finish:
                        await before_finish(self._publisher)
                    partitions = [
                        TopicPartition(self._topic, number) for number in range(self._cluster.partitions)
                    ]
                    finish = await stack.enter_async_context(
                        clients.Finish.of(self._cluster, app.conf.id, partitions)
                    )
                await self._save_due(
                    {part.partition: end for part, end in finish.ends.items()} if finish else {}
                )
                if finish and await finish.reached():
                    break
            await self._save_due(dict.fromkeys(range(self._cluster.partitions), 0))

    def _make_app(self, folder: str) -> faust.App:
        app = faust.App(
            self._cluster.topic(self._name),
            broker=[f"kafka://{server}" for server in self._cluster.kafka],
            broker_client_id=self._cluster.prefix,
            broker_session_timeout=10,
            broker_heartbeat_interval=1,
            broker_max_poll_records=64,
            consumer_auto_offset_reset="earliest",
            consumer_max_fetch_size=8 << 20,
            stream_buffer_maxsize=32,  # a slow step causes lag, not a growing queue
            stream_wait_empty=False,
            stream_recovery_delay=0,
            agent_supervisor=mode.CrashingSupervisor,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            datadir=folder,
            loop=asyncio.get_running_loop(),
        )

        async def consume(stream: Any) -> None:
            async for event in stream.noack().events():
                async with self._lock:
                    try:
                        if self._failure is None:
                            await self._receive(event.message)
                    except Exception as error:
                        self._failure = error

        topic = app.topic(
            self._topic, key_serializer="raw", value_serializer="raw", acks=False, allow_empty=True
        )
        app.agent(topic, name=self._name)(consume)
        return app

    def _raise_failure(self, starting: "asyncio.Task[None]") -> None:
        if starting.done():
            starting.result()
        if failure := self._failure or self._app.crash_reason:
            raise failure

    async def _receive(self, message: Any) -> None:
        partition = self._partitions.get(message.partition)
        if partition is None or message.offset > partition.next:  # another owner may have gone further
            partition = self._partitions[message.partition] = await self._load(message.partition)
            if message.offset > partition.next and await self._go_back(
                message.tp, partition.next, message.offset
            ):
                return
        stamp = round(message.timestamp * 1000)
        if not partition.seen.admit_one(message.offset, 0, stamp):
            return
        if (header := read_header(message.headers)) is None:
            log.warning(
                "%s:%d, offset %d is not Flowprism's, and is ignored",
                self._topic,
                message.partition,
                message.offset,
            )
            return
        outputs = partition.step.handle(Record(message.offset, stamp, header, message.value))
        while (messages := await asyncio.to_thread(next, outputs, None)) is not None:
            await self._publisher.publish(messages)
            partition.changed = True
        partition.changed |= header["kind"] != "tick"

    async def _load(self, number: int) -> _Partition:
        checkpoints = Checkpoints(self._cluster, f"{self._name}-checkpoints", number, self._publisher)
        step, seen = self._make_step(number), Seen()
        if saved := await checkpoints.load():
            step.restore(saved["state"])
            seen = Seen(**saved["seen"])
        return _Partition(step, checkpoints, seen, saved=seen.offset + 1)

    async def _go_back(self, partition: TP, wanted: int, offered: int) -> bool:
        """Ask for the records between the state and the one offered, if the broker still has them."""
        earliest = (await self._app.consumer.earliest_offsets(partition))[partition]
        if earliest >= offered:
            log.error(
                "%s:%d: offsets %d to %d expired before they were read", *partition, wanted, offered - 1
            )
            return False
        await self._app.consumer.seek(partition, max(wanted, earliest))
        return True

    async def _save_due(self, ends: dict[int, int]) -> None:
        """Checkpoint the partitions whose turn it is, or that have come to their entry in `ends`."""
        async with self._lock:
            if self._failure:  # the state may be half-way through a record
                raise self._failure
            if not self._partitions or self._app.rebalancing:
                return
            assigned = {partition.partition for partition in self._app.consumer.assignment()}
            self._partitions = {
                number: state for number, state in self._partitions.items() if number in assigned
            }
            for number, partition in self._partitions.items():
                interval = _CHECKPOINT_EVERY if partition.changed else _CHECKPOINT_IDLE_EVERY
                at_end = (
                    number in ends
                    and ends[number] <= partition.next
                    and (not ends[number] or partition.saved < ends[number])
                )
                if partition.next != partition.saved and (
                    at_end or time.monotonic() - partition.saved_at >= interval
                ):
                    blob = await asyncio.to_thread(
                        blobs.dumps, {"seen": partition.seen, "state": partition.step.snapshot()}
                    )
                    await partition.checkpoints.save(blob, [partition.seen.latest, partition.next])
                    partition.saved, partition.saved_at, partition.changed = (
                        partition.next,
                        time.monotonic(),
                        False,
                    )
                # Faust has no public way to commit a chosen offset.
                commit = self._app.consumer._commit  # type: ignore[attr-defined]
                if partition.committed != partition.saved and await commit(
                    {TP(self._topic, number): partition.saved}
                ):
                    partition.committed = partition.saved

"""One partition of a stage. Its order is: handle, publish, wait for the broker, checkpoint."""

import asyncio
import logging
import time
from dataclasses import replace

from .. import blobs
from ..errors import Misfit
from ..windows.positions import Seen
from . import metrics
from .checkpoints import Checkpoints
from .clients import Publisher
from .cluster import Cluster
from .steps import Stage
from .wire import Record

log = logging.getLogger(__name__)

_CHECKPOINT_EVERY = 15.0  # seconds
_CHECKPOINT_IDLE_EVERY = 300.0  # when only ticks have come


class Partition:
    def __init__(self, cluster: Cluster, stage: Stage, number: int, publisher: Publisher) -> None:
        self._stage = stage
        self._number = number
        self._publisher = publisher
        self._checkpoints = Checkpoints(cluster, f"{stage.name}-checkpoints", number, publisher)
        self._seen = Seen()
        self._settings = stage.settings
        self._fixed_until = 0  # the offset before which the settings may not change
        self._announced = False  # the last checkpoint says that these settings may have been published under
        self._saved_at = time.monotonic()
        self._changed = False
        self.step = stage.step(number, stage.settings)
        self.saved = 0  # the offset that the last checkpoint stands at

    @property
    def next(self) -> int:
        return self._seen.offset + 1

    async def load(self, end: int) -> None:
        """Resume from the last checkpoint.

        Its writer may have gone on to anywhere before `end` and crashed. What it published must come out
        the same again, so up to there its settings or model stay in force.
        """
        if saved := await self._checkpoints.load():
            self._seen, self._settings = Seen(**saved["seen"]), saved["settings"]
            self._fixed_until, self._announced = (0, False) if saved["final"] else (end, True)
            self.step = self._stage.step(self._number, self._settings)
            self.step.restore(saved["state"])
            self.saved = self.next

    async def handle(self, offset: int, stamp: int, record: Record | None) -> None:
        is_due = not self._announced or self._settings != self._stage.settings
        if is_due and offset >= max(self._fixed_until, self.next):
            await self._settle()
        before = replace(self._seen)
        if not self._seen.admit_one(offset, 0, stamp) or record is None:
            return
        try:
            await self._work(record)
        except Misfit:
            # No earlier owner can have got past this record with these settings, so others may take over.
            self._seen, self._fixed_until = before, 0
            if self._settings != self._stage.settings:
                await self.handle(offset, stamp, record)
                return
            await self.save(final=True)
            raise

    async def _work(self, record: Record) -> None:
        self._changed |= record.header["kind"] != "tick"
        outputs = self.step.handle(record)
        while True:
            began = time.perf_counter()
            messages = await asyncio.to_thread(next, outputs, None)
            metrics.STAGE_SECONDS.labels(self._stage.name).inc(time.perf_counter() - began)
            if messages is None:
                return
            await self._publisher.publish(messages)
            self._changed = True

    async def _settle(self) -> None:
        """Record that the present settings hold from here, before anything is published under them."""
        if self._settings != self._stage.settings:
            log.info(
                "partition %d: the new settings or model take effect at offset %d", self._number, self.next
            )
            state = blobs.loads(blobs.dumps(self.step.snapshot()))
            self._settings = self._stage.settings
            self.step = self._stage.step(self._number, self._settings)
            self.step.restore(state)
        self._announced = True
        await self.save()

    @property
    def due(self) -> bool:
        interval = _CHECKPOINT_EVERY if self._changed else _CHECKPOINT_IDLE_EVERY
        return self.next != self.saved and time.monotonic() - self._saved_at >= interval

    async def save(self, final: bool = False) -> None:
        """`final` promises that nothing past this checkpoint has been, or will be, published by us."""
        began = time.perf_counter()
        final &= self.next >= self._fixed_until
        content = {
            "seen": self._seen,
            "settings": self._settings,
            "final": final,
            "state": self.step.snapshot(),
        }
        await self._checkpoints.save(
            await asyncio.to_thread(blobs.dumps, content), [self._seen.latest, self.next]
        )
        self.saved, self._saved_at, self._changed = self.next, time.monotonic(), False
        metrics.STAGE_SECONDS.labels("checkpoint").inc(time.perf_counter() - began)

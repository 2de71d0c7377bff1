"""Checkpoints and the agent's pace, on a real broker."""

import asyncio
import time
import tracemalloc
from contextlib import AsyncExitStack

import numpy as np
from rig import read_json

from flowprism.stream import blobs
from flowprism.stream.kafka.agent import Agent
from flowprism.stream.kafka.checkpoints import Checkpoints
from flowprism.stream.kafka.clients import Publisher
from flowprism.stream.kafka.control import Control
from flowprism.stream.kafka.partition import Partition
from flowprism.stream.kafka.topics import prepare
from flowprism.stream.kafka.wire import Message, Record, in_parts

TOPIC = "window-checkpoints"


def with_publisher(cluster, story):
    async def run():
        async with AsyncExitStack() as stack:
            return await story(await Publisher(cluster).start(stack))

    prepare(cluster, ())
    return asyncio.run(run())


def test_neither_a_former_owner_nor_a_torn_checkpoint_displaces_the_furthest_complete_one(cluster):
    noise = np.random.default_rng(0).integers(256, size=3_000_000, dtype=np.uint8)

    async def story(publisher):
        former, successor, reader = (Checkpoints(cluster, TOPIC, 0, publisher) for _ in range(3))
        await former.save(blobs.dumps("first"), [1, 10])
        assert await successor.load() == "first"
        await successor.save(blobs.dumps(noise), [2, 30])
        await former.load()
        await former.save(blobs.dumps("stale"), [2, 20])
        await publisher.publish(list(in_parts(TOPIC, 0, blobs.dumps(noise[::-1]), [3, 40]))[:-1])
        return await reader.load()

    assert (with_publisher(cluster, story) == noise).all()


class Stamper:
    """A stage that publishes each record's offset with the settings that it was handled under."""

    name = "window"
    topic = "batches"
    follows = ()

    def __init__(self, settings):
        self.settings = settings

    def step(self, partition, settings):
        return Stamper(settings)

    def handle(self, record):
        yield [Message("alerts", 0, None, b'[%d, "%s"]' % (record.offset, self.settings))]

    def snapshot(self):
        return None

    def restore(self, state):
        pass

    def measure(self):
        pass


def test_new_settings_wait_for_what_a_crashed_owner_may_have_published_but_not_after_a_clean_stop(cluster):
    async def story(publisher):
        for settings, end, offsets, clean in [
            (b"a", 2, (0, 1), False),
            (b"b", 2, (0, 1, 2), True),
            (b"c", 9, (3,), True),
        ]:
            partition = Partition(cluster, Stamper(settings), 0, publisher)
            await partition.load(end)
            for offset in offsets:
                await partition.handle(offset, 1000, Record(offset, 1000, {"kind": "batch"}, b""))
            if clean:
                await partition.save(final=True)

    with_publisher(cluster, story)

    assert read_json(cluster, "alerts") == [[0, "a"], [1, "a"], [0, "a"], [1, "a"], [2, "b"], [3, "c"]]


def test_a_slow_stage_leaves_its_backlog_on_the_broker(cluster):
    control, handled = Control(lambda: False), []

    class Slow(Stamper):
        def step(self, partition, settings):
            return self

        def handle(self, record):
            time.sleep(0.25)
            handled.append(record.offset)
            yield []

    async def story(publisher):
        await publisher.publish(
            Message("batches", 0, None, bytes(900_000), {"kind": "batch"}) for _ in range(450)
        )
        tracemalloc.start()
        try:
            async with AsyncExitStack() as clients, asyncio.timeout(90), asyncio.TaskGroup() as tasks:
                tasks.create_task(Agent(cluster, Slow(b""), control).run(clients))
                while len(handled) < 20:
                    await asyncio.sleep(0.1)
                control.stop.set()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert with_publisher(cluster, story) < 200e6  # of 405 MB
    assert handled[:20] == list(range(20))

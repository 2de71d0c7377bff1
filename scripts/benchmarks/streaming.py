"""The services from topic to alerts beside Quix Streams, and their latency. It needs the `benchmark` extra.

Each message holds one generated flow: JSON in our own layout, or a full GoFlow2 record.
"""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from datetime import datetime
from itertools import cycle, islice
from pathlib import Path

import goflow2
import numpy as np
import orjson
from confluent_kafka import Consumer, Producer, TopicPartition
from rig import Run, flowprism, new_cluster, own_broker, read_json, wait_for

from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.kafka.admin import admin
from flowprism.stream.kafka.cluster import Cluster
from flowprism.stream.kafka.topics import ensure
from flowprism.stream.readers.files import read_files
from flowprism.stream.readers.tally import Tally
from flowprism.stream.settings import Reading

from . import inputs
from .processes import timed
from .table import Plan, Row

LATENESS = 30
LAYOUTS = {
    "own": ".jsonl",
    "goflow2-json": ".goflow2",
    "goflow2-protobuf": ".pb",
}  # with their files' endings


def _broker(plan: Plan) -> AbstractContextManager[str]:
    return nullcontext(plan.kafka) if plan.kafka else own_broker()


def in_layout(traffic: Path, layout: str) -> Path:
    flows, binary = read_files([str(traffic)], Reading(), Tally()), layout == "goflow2-protobuf"
    return inputs.made(traffic.with_suffix(LAYOUTS[layout]), lambda path: goflow2.write(flows, path, binary))


def messages_of(traffic: Path) -> Iterator[bytes]:
    if traffic.suffix == LAYOUTS["goflow2-protobuf"]:
        yield from goflow2.binary_messages(traffic)
        return
    with traffic.open("rb") as file:
        yield from (line[:-1] for line in file)


def end_of(message: bytes) -> float:
    if not message.startswith(b'{"'):
        return goflow2.decoded(message).time_flow_end_ns / 1e9
    flow = orjson.loads(message)
    return flow["end"] if "end" in flow else flow["time_flow_end_ns"] / 1e9


def send(cluster: Cluster, traffic: Path, rate: float = float("inf")) -> tuple[int, dict[int, float]]:
    """Returns the number of flows, and for each window's end when the flow that closes it was handed over."""
    topic = cluster.topic("flows")
    with admin(cluster) as client:
        # Quix copies this to a topic of its own, where the flows' old dates would otherwise expire them.
        ensure(client, {topic: (cluster.partitions, {"retention.ms": -1})})
    producer = Producer({"bootstrap.servers": cluster.address, "linger.ms": 20, "enable.idempotence": True})
    partitions, closed, sent, began = cycle(range(cluster.partitions)), {}, 0, time.time()
    with closing(messages_of(traffic)) as messages:
        while batch := list(islice(messages, 2000)):
            while len(producer) > 90_000:
                producer.poll(0.01)
            time.sleep(max(0, began + sent / rate - time.time()))
            closed.setdefault(int(end_of(batch[-1]) - LATENESS) // 60 * 60, time.time())
            for message in batch:
                producer.produce(topic, message, partition=next(partitions))
            producer.poll(0)
            sent += len(batch)
    producer.flush()
    return sent, closed


def _drain(plan: Plan, address: str, traffic: Path, layout: str) -> Row:
    cluster = new_cluster(address)
    flows, _ = send(cluster, traffic)
    expected = [orjson.loads(line)["id"] for line in flowprism("detect", traffic).splitlines()]
    times = []
    for own in [new_cluster(address) for _ in range(3)]:
        where = ("--kafka", address, "--prefix", own.prefix, "--topic", cluster.topic("flows"))
        times.append(timed("run", *where, "--drain")[0])
        assert [alert["id"] for alert in read_json(own, "alerts")] == expected, "detect's alerts differ"
    seconds, theirs = float(np.median(times)), 0.0
    if not plan.no_peers:
        with tempfile.TemporaryDirectory() as state:
            peer = [
                sys.executable,
                Path(__file__).parents[1] / "quix_peer.py",
                address,
                cluster.topic("flows"),
            ]
            theirs = float(subprocess.check_output([*peer, str(flows), state, layout]))
    size = traffic.stat().st_size / flows
    case = f"Kafka to alerts, {flows:,} generated flows, {layout} layout, {size:,.0f} bytes each"
    return Row(case, seconds, flows, 0, "Quix Streams, a window sum", theirs)


def throughput(plan: Plan) -> Iterator[Row]:
    with _broker(plan) as address:
        yield _drain(plan, address, inputs.generated(plan), "own")


def collectors(plan: Plan) -> Iterator[Row]:
    traffic = inputs.generated(replace(plan, windows=4, flows=plan.flows // 2))  # each direction is a record
    with _broker(plan) as address:
        yield _drain(plan, address, in_layout(traffic, "goflow2-json"), "goflow2-json")
        yield _drain(
            replace(plan, no_peers=True), address, in_layout(traffic, "goflow2-protobuf"), "goflow2-protobuf"
        )


def latency(plan: Plan) -> Iterator[Row]:
    """At half the rate at which a backlog is drained."""
    minutes = 2 * plan.windows
    traffic = Traffic(3, minutes, plan.hosts, plan.flows, attack_count=8 * minutes)
    path = inputs.made(plan.folder / f"eventful-{minutes}x{plan.flows}-{plan.hosts}.jsonl", traffic.write)
    with _broker(plan) as address:
        full = _drain(replace(plan, no_peers=True), address, inputs.generated(plan), "own")
        yield _delays(address, path, full.records / full.seconds / 2, plan.folder / "latency.log")


def _delays(address: str, traffic: Path, rate: float, log: Path) -> Row:
    cluster, arrived, done = new_cluster(address), [], threading.Event()

    def listen() -> None:
        with closing(
            Consumer(
                {"bootstrap.servers": address, "group.id": cluster.topic("listener"), "fetch.wait.max.ms": 20}
            )
        ) as consumer:
            consumer.assign([TopicPartition(cluster.topic("alerts"), 0, 0)])
            while not done.is_set():
                if message := consumer.poll(0.1):
                    arrived.append((time.time(), orjson.loads(message.value())))

    with Run(cluster, log, "--lateness", LATENESS) as run:
        wait_for(run.healthy, 60, "the services")
        listener = threading.Thread(target=listen)
        listener.start()
        began = time.time()
        flows, closed = send(cluster, traffic, rate)
        offered = flows / (time.time() - began)
        time.sleep(5)
        done.set()
        listener.join()
        run.stop()
    ends = [
        (at, int(datetime.fromisoformat(a["window_end"]).timestamp()))
        for at, a in arrived
        if a["status"] != "closed"
    ]
    delays = [at - closed[end] for at, end in ends if end in closed]
    median, p99 = np.percentile(delays, [50, 99])
    case = f"Window's close to alert at {offered:,.0f} flows/s, p99 of {len(delays)} (median {median:.1f} s)"
    return Row(case, p99)

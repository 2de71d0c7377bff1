"""Times the services from topic to alerts beside Quix Streams, and then their latency at half that rate.

It needs the `benchmark` extra. Each message holds one generated flow: JSON in our own layout, or with
--layout a full GoFlow2 record.
"""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, nullcontext
from datetime import datetime
from itertools import cycle, islice
from pathlib import Path

import goflow2
import numpy as np
import orjson
from benchmark_files import prepare as prepare_files
from confluent_kafka import Consumer, Producer, TopicPartition
from rig import Run, flowprism, new_cluster, own_broker, read_json, wait_for

from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.kafka.admin import admin
from flowprism.stream.kafka.cluster import Cluster
from flowprism.stream.kafka.topics import ensure
from flowprism.stream.readers.files import read_files
from flowprism.stream.readers.tally import Tally
from flowprism.stream.settings import STARTER, Reading

LATENESS = 30
LAYOUTS = {
    "own": ".jsonl",
    "goflow2-json": ".goflow2",
    "goflow2-protobuf": ".pb",
}  # with their files' endings


def in_layout(traffic: Path, layout: str) -> Path:
    path = traffic.with_suffix(LAYOUTS[layout])
    if not path.exists():
        flows = read_files([str(traffic)], Reading(), Tally())
        goflow2.write(flows, path.with_suffix(".part"), layout == "goflow2-protobuf").rename(path)
    return path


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


def throughput(address: str, traffic: Path, model: Path, layout: str, peer: bool) -> float:
    cluster = new_cluster(address)
    flows, _ = send(cluster, traffic)
    began = time.perf_counter()
    flowprism("run", "--kafka", address, "--prefix", cluster.prefix, "--model", model, "--drain")
    seconds = time.perf_counter() - began
    expected = [
        orjson.loads(line)["id"] for line in flowprism("detect", traffic, "--model", model).splitlines()
    ]
    assert [alert["id"] for alert in read_json(cluster, "alerts")] == expected, (
        "the alerts differ from detect's"
    )
    print(f"{flows:,} generated flows; {len(expected)} alerts, the same as detect's")
    print(f"flowprism, start to exit      {seconds:6.1f} s  {flows / seconds:>9,.0f} flows/s", flush=True)
    if peer:
        with tempfile.TemporaryDirectory() as state:
            command = [
                sys.executable,
                Path(__file__).with_name("quix_peer.py"),
                address,
                cluster.topic("flows"),
                str(flows),
                state,
                layout,
            ]
            other = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        print(f"Quix Streams, first to last   {other:6.1f} s  {flows / other:>9,.0f} flows/s")
        print(f"ratio                         {other / seconds:6.1f}x", flush=True)
    return flows / seconds


def latency(address: str, traffic: Path, model: Path, rate: float, log: Path) -> None:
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

    with Run(cluster, log, "--model", model, "--lateness", LATENESS) as run:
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
    median, p99, worst = np.percentile(delays, [50, 99, 100])
    windows = len({end for _, end in ends})
    print(f"at {offered:,.0f} flows/s, {len(delays)} alerts of {windows} windows followed the close by:")
    print(f"median {median:.2f} s, p99 {p99:.2f} s, at most {worst:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=10)
    parser.add_argument("--flows", type=int, default=500_000, help="in each window")
    parser.add_argument("--hosts", type=int, default=120_000, help="in each window")
    parser.add_argument("--layout", choices=LAYOUTS, default="own", help="of the messages")
    parser.add_argument("--kafka", help="an existing broker; by default one is started")
    parser.add_argument("--folder", type=Path, help="keep the generated files here")
    parser.add_argument("--no-peer", action="store_true", help="leave out Quix Streams, which takes minutes")
    parser.add_argument("--no-latency", action="store_true", help="measure only the throughput")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        nullcontext(arguments.kafka) if arguments.kafka else own_broker() as address,
    ):
        folder = arguments.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        layout = arguments.layout
        flows = arguments.flows if layout == "own" else arguments.flows // 2  # GoFlow2 writes each direction
        traffic, model = prepare_files(folder, arguments.windows, flows, arguments.hosts), STARTER
        rate = throughput(address, in_layout(traffic, layout), model, layout, not arguments.no_peer)
        if arguments.no_latency:
            return
        minutes = 2 * arguments.windows
        eventful = folder / f"eventful-{minutes}x{flows}-{arguments.hosts}.jsonl"
        if not eventful.exists():
            Traffic(3, minutes, arguments.hosts, flows, attack_count=8 * minutes).write(eventful)
        latency(address, in_layout(eventful, layout), model, rate / 2, Path(scratch) / "latency.log")


if __name__ == "__main__":
    main()

"""Injects faults into real services on a real broker, and checks after each that the results are untouched.

Generated traffic of four sites is fed in stretches. A fault strikes at a random moment of each stretch.
"""

import argparse
import logging
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import polars as pl
from broker import JavaBroker, free_port
from fault_check import Check
from kafka import KafkaProducer
from rig import FLOWPRISM, Run, flowprism, new_cluster, small_model, wait_for

from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.flows import SECOND, iso_time
from flowprism.stream.kafka.topics import prepare
from flowprism.stream.records import as_records

SERVICES = ("intake", "window", "score")
SITES = ("east", "north", "south", "west")
STRETCH = 8  # minutes of traffic for each fault
FEEDING = 2.5  # seconds that a stretch takes to send
PARTITIONS = 4


def four_sites(seed: int, minutes: int) -> pl.DataFrame:
    traffic = (
        Traffic(4 * seed + n, minutes, hosts=80, flows_per_minute=150, attack_count=minutes // 10)
        for n in range(4)
    )
    flows = [pl.concat(one).with_columns(site=pl.lit(site)) for site, one in zip(SITES, traffic, strict=True)]
    return as_records(pl.concat(flows).sort("end", maintain_order=True))


class Trial:
    def __init__(self, server: JavaBroker, model: Path, folder: Path, seed: int, stack: ExitStack) -> None:
        self.server, self.model, self.folder, self.stack = server, model, folder, stack
        self.random = random.Random(seed)
        self.cluster = new_cluster(f"127.0.0.1:{server.port}")
        self.topic = self.cluster.topic("flows")
        prepare(self.cluster, [self.topic])
        settings = {
            **self.cluster.client(),
            "linger_ms": 5,
            "max_request_size": 2 << 20,
            "reconnect_backoff_max_ms": 500,
        }
        self.producer = stack.enter_context(closing(KafkaProducer(**settings)))
        self.runs = {service: [self.start(service)] for service in SERVICES}
        self.bad: set[tuple[int, int]] = set()

    def start(self, service: str, command: list[str] = FLOWPRISM) -> Run:
        arguments = (service, "--model", self.model, "--site-field", "site")
        return self.stack.enter_context(
            Run(self.cluster, self.folder / f"{service}.log", *arguments, command=command)
        )

    def signal(self, service: str, number: int) -> Run:
        """To a whole `run`, which is then no longer ours."""
        run = self.runs[service].pop(self.random.randrange(len(self.runs[service])))
        os.killpg(run.process.pid, number)
        return run

    def feed(self, lines: list[bytes], partitions: Sequence[int] = range(PARTITIONS)) -> None:
        began = time.monotonic()
        sent = []
        for index, line in enumerate(lines):
            sent.append(self.producer.send(self.topic, line, partition=partitions[index % len(partitions)]))
            if index % 200 == 0:
                time.sleep(max(0, began + FEEDING * index / len(lines) - time.monotonic()))
        for result in sent:
            result.get(120)

    def during(self, lines: list[bytes], fault: Callable[[], object]) -> None:
        """Feed the lines, with the fault at a random moment."""
        feeder = threading.Thread(target=self.feed, args=(lines,))
        feeder.start()
        time.sleep(self.random.uniform(0, FEEDING))
        fault()
        feeder.join()

    def kill(self, lines: list[bytes], service: str) -> None:
        self.during(
            lines,
            lambda: (self.signal(service, signal.SIGKILL), self.runs[service].append(self.start(service))),
        )

    def terminate(self, lines: list[bytes], service: str) -> None:
        def fault() -> None:
            assert self.signal(service, signal.SIGTERM).process.wait(60) == 0
            self.runs[service].append(self.start(service))

        self.during(lines, fault)

    def join_or_leave(self, lines: list[bytes], service: str) -> None:
        if len(self.runs[service]) > 1:
            self.during(lines, lambda: self.signal(service, signal.SIGTERM))
        else:
            self.runs[service].append(self.start(service))
            self.during(lines, lambda: None)

    def freeze(self, lines: list[bytes], service: str) -> None:
        """An owner stalls until its partitions have gone to another, then wakes and carries on."""

        def fault() -> None:
            frozen = self.signal(service, signal.SIGSTOP)
            self.runs[service].append(self.start(service))
            time.sleep(16)
            os.killpg(frozen.process.pid, signal.SIGCONT)
            time.sleep(3)
            frozen.stop()

        self.during(lines, fault)

    def cut_parts(self, lines: list[bytes], topic: str) -> None:
        died = self.folder / f"died-{self.random.random()}"
        while self.runs["window"]:
            self.signal("window", signal.SIGTERM).process.wait(60)
        environment = ["env", f"DIE_IN={topic}", f"DIE_ONCE={died}"]
        self.runs["window"].append(
            self.start(
                "window", [*environment, sys.executable, str(Path(__file__).with_name("dying_service.py"))]
            )
        )
        self.feed(lines)
        wait_for(died.exists, 60, "the crash")

    def crash_broker(self, lines: list[bytes], _: str) -> None:
        self.during(lines, lambda: (self.server.crash(), self.server.resume()))

    def start_without_broker(self, lines: list[bytes], _: str) -> None:
        self.feed(lines)
        self.server.crash()
        for service in SERVICES:
            while self.runs[service]:
                self.signal(service, signal.SIGKILL)
            self.runs[service].append(self.start(service))
        self.server.resume()

    def bad_messages(self, lines: list[bytes], _: str) -> None:
        def fault() -> None:
            line = self.random.choice(lines)
            mistyped = line.replace(b'"packets":', b'"packets":{"a":1},"was":')
            for value in (None, b"", line[:70], mistyped, b"\xff" * 950_000, b"[" * 100_000):
                place = self.producer.send(
                    self.topic, value, b"key", partition=self.random.randrange(PARTITIONS)
                ).get(60)
                self.bad.add((place.partition, place.offset))

        self.during(lines, fault)

    def idle_partition(self, lines: list[bytes], _: str) -> None:
        self.feed(lines, self.random.sample(range(PARTITIONS), PARTITIONS - 1))

    def partition_behind(self, lines: list[bytes], _: str) -> None:
        """While intake is away, one partition's flows get stuck behind a million other records."""
        while self.runs["intake"]:
            self.signal("intake", signal.SIGTERM).process.wait(60)
        partition = self.random.randrange(PARTITIONS)
        filler = b'{"src_ip":"10.0.0.1","dst_ip":"10.0.0.2","protocol":"arp"}\n'
        for _ in range(100):
            self.producer.send(self.topic, filler * 10_000, partition=partition).get(60)
        self.feed(lines)
        self.runs["intake"].append(self.start("intake"))

    def abort_transactions(self, lines: list[bytes], _: str) -> None:
        """The same flows are sent twice, and the first time is rolled back."""
        with closing(
            KafkaProducer(**self.cluster.client(), transactional_id=self.topic, linger_ms=5)
        ) as producer:
            producer.init_transactions()
            for end in (producer.abort_transaction, producer.commit_transaction):
                producer.begin_transaction()
                for index, line in enumerate(lines):
                    producer.send(self.topic, line, partition=index % PARTITIONS)
                producer.flush()
                end()


FAULTS = [
    *((fault, service) for fault in ("kill", "terminate", "join_or_leave", "freeze") for service in SERVICES),
    ("cut_parts", "graphs"),
    ("cut_parts", "window-checkpoints"),
    *((fault, "") for fault in ("crash_broker", "start_without_broker", "bad_messages", "idle_partition")),
    *((fault, "") for fault in ("partition_behind", "abort_transactions")),
]


def run_faults(
    server: JavaBroker, model: Path, folder: Path, faults: Sequence[tuple[str, str]], seed: int
) -> str:
    """Raises AssertionError or TimeoutError at the first difference. The services' logs are in `folder`."""
    records = four_sites(seed, STRETCH * len(faults))
    records.write_ndjson(folder / "capture.jsonl")
    with ExitStack() as stack:
        trial = Trial(server, model, folder, seed, stack)
        check = stack.enter_context(closing(Check(trial.cluster, folder / "capture.jsonl", model)))
        for number, (fault, target) in enumerate(faults):
            began, start = time.monotonic(), Traffic.start + number * STRETCH * 60
            stretch = records.filter(pl.col("end").is_between(start, start + STRETCH * 60, closed="left"))
            getattr(trial, fault)(stretch.write_ndjson().encode().splitlines(), target)
            until = (start + (STRETCH - 4) * 60) * SECOND  # later windows wait for the next stretch
            wait_for(lambda: check.complete_until(until, iso_time(until)), 150, f"recovery from {fault}")  # noqa: B023
            print(
                f"{number + 1:>3}  {fault} {target}".ljust(40),
                f"recovered in {time.monotonic() - began:4.1f} s",
                flush=True,
            )

        for run in (run for runs in trial.runs.values() for run in runs):
            assert run.stop() == 0
        flowprism(
            "run",
            "--kafka",
            trial.cluster.address,
            "--prefix",
            trial.cluster.prefix,
            "--model",
            model,
            "--site-field",
            "site",
            "--drain",
        )
        check.update()
    assert check.windows == check.expected_windows, "windows are missing"
    assert check.alerts == check.expected_alerts.keys(), "alerts are missing"
    assert check.rejected == trial.bad, "the rejected records are not the bad ones"
    assert sum(check.windows.values()) == len(records)
    return (
        f"{len(faults)} faults: all {len(records):,} flows scored once in {len(check.windows):,} windows, "
        f"all {len(check.alerts)} alerts unchanged, all {len(trial.bad)} bad records rejected; "
        f"{check.repeats} windows and alerts were published again, identically"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # our own clients, while the broker is down
    shuffle = random.Random(arguments.seed)
    rounds = (shuffle.sample(FAULTS, len(FAULTS)) for _ in range(arguments.faults))
    faults = [fault for one in rounds for fault in one][: arguments.faults]
    folder, server = Path(tempfile.mkdtemp(prefix="flowprism-faults-")), JavaBroker(free_port())
    print(f"The services' logs are in {folder}", flush=True)
    try:
        server.start()
        print(run_faults(server, small_model(folder), folder, faults, arguments.seed))
    finally:
        server.stop()


if __name__ == "__main__":
    main()

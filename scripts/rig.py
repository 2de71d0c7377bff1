"""What the fault, soak and benchmark scripts share: running services, and reading their results."""

import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from uuid import uuid4

import orjson
from broker import broker, free_port
from kafka import KafkaConsumer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.kafka.cluster import Cluster

FLOWPRISM = [sys.executable, "-m", "flowprism.stream"]


def flowprism(*arguments: object) -> str:
    return subprocess.run(
        [*FLOWPRISM, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def small_model(folder: Path) -> Path:
    """Trained on generated traffic."""
    past = Traffic(seed=100, minutes=90, hosts=300, flows_per_minute=1000, attack_count=60)
    flowprism("train", past.write(folder / "past.jsonl"), "--out", folder / "model", "--epochs", 20)
    return folder / "model"


@contextmanager
def own_broker() -> Iterator[str]:
    server = broker(free_port())
    try:
        server.start()
        yield f"127.0.0.1:{server.port}"
    finally:
        server.stop()


def new_cluster(address: str) -> Cluster:
    return Cluster((address,), f"trial-{uuid4().hex[:8]}")


def wait_for(condition: Callable[[], object], seconds: float, what: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g}s for {what}")
        time.sleep(0.1)


class Run:
    """A `flowprism run` process, in a process group of its own."""

    def __init__(
        self, cluster: Cluster, log: Path, *arguments: object, command: list[str] = FLOWPRISM
    ) -> None:
        self.port = free_port()
        where = ["--kafka", cluster.address, "--prefix", cluster.prefix, "--metrics-port", self.port]
        with log.open("ab") as file:
            self.process = subprocess.Popen(
                [*command, "run", *map(str, [*arguments, *where])], stderr=file, start_new_session=True
            )

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def get(self, path: str) -> tuple[int, str]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://127.0.0.1:{self.port}{path}", timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def healthy(self) -> bool:
        return self.get("/health")[0] == 200

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return sum(
            s.value
            for family in families
            for s in family.samples
            if s.name == name and labels.items() <= s.labels.items()
        )

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(60)


class Tail:
    """Reads a topic from its start, a little more at each call."""

    def __init__(self, cluster: Cluster, name: str, partitions: int = 1) -> None:
        self._consumer = KafkaConsumer(
            **cluster.client(),
            auto_offset_reset="earliest",
            fetch_max_wait_ms=20,
            reconnect_backoff_max_ms=500,
            allow_auto_create_topics=False,
        )
        self._partitions = [TopicPartition(cluster.topic(name), number) for number in range(partitions)]
        self._consumer.assign(self._partitions)

    def records(self) -> Iterator:
        """All that the topic holds by now."""
        ends = self._consumer.end_offsets(self._partitions)
        while any(self._consumer.position(partition) < end for partition, end in ends.items()):
            for records in self._consumer.poll(100).values():
                yield from records

    def close(self) -> None:
        self._consumer.close()


def read_json(cluster: Cluster, name: str) -> list[dict]:
    with closing(Tail(cluster, name)) as tail:
        return [orjson.loads(record.value) for record in tail.records()]

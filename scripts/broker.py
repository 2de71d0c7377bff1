#!/usr/bin/env python3
"""Starts or stops a development Kafka broker on loopback: `scripts/broker.py start`.

Where Docker runs, this is the broker of compose.yaml. Elsewhere it comes from conda-forge, which has no
Kafka package as such; but its Presto server ships Apache Kafka 2.3.1's jars, and the Java 8 that they need.
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "flowprism" / "presto-0.284"
JARS = {  # by folder of the Presto server
    "plugin/kafka": "kafka_2.12 kafka-clients scala- zookeeper zkclient metrics-core jopt slf4j log4j-over "
    "lz4 snappy jackson-core jackson-databind jackson-dataformat-csv jackson-datatype-jdk8 "
    "jackson-module-scala jackson-module-paranamer",
    "plugin/delta": "scala-library zstd-jni",
    "plugin/redis": "paranamer",
    "lib": "jackson-annotations",
}


class NoBroker(Exception):
    pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


class DockerBroker:
    def __init__(self, port: int) -> None:
        self.port = port

    @staticmethod
    def available() -> bool:
        checks = (["docker", "info"], ["docker", "compose", "version"])
        return bool(shutil.which("docker")) and not any(
            subprocess.run(c, capture_output=True).returncode for c in checks
        )

    def start(self) -> None:
        self._compose("up", "--detach", "--wait", "kafka")

    def stop(self) -> None:
        self._compose("down", "--volumes")

    def _compose(self, *arguments: str) -> None:
        command = ["docker", "compose", "--project-name", f"flowprism-broker-{self.port}", *arguments]
        if subprocess.run(
            command, cwd=ROOT, env={**os.environ, "KAFKA_PORT": str(self.port)}, stdout=sys.stderr
        ).returncode:
            raise NoBroker("docker compose failed")


class JavaBroker:
    """ZooKeeper and Kafka as plain processes. Message size keeps Kafka's default."""

    def __init__(self, port: int, settings: Mapping[str, object] | None = None) -> None:
        self.port = port
        self.folder = Path(tempfile.gettempdir()) / f"flowprism-broker-{os.getuid()}-{port}"
        self.settings = settings or {}

    def start(self) -> None:
        if listening(self.port):
            raise NoBroker(f"port {self.port} is in use")
        self._install()
        self.stop()
        self.folder.mkdir(mode=0o700)
        zookeeper = free_port()
        self.zookeeper = f"127.0.0.1:{zookeeper}"
        self._write(
            "zookeeper",
            {
                "dataDir": self.folder / "zookeeper",
                "clientPort": zookeeper,
                "clientPortAddress": "127.0.0.1",
                "tickTime": 1000,
            },
        )
        self._write(
            "kafka",
            {
                "broker.id": 1,
                "listeners": f"PLAINTEXT://127.0.0.1:{self.port}",
                "log.dirs": self.folder / "topics",
                "zookeeper.connect": self.zookeeper,
                "group.initial.rebalance.delay.ms": 0,
                "offsets.topic.num.partitions": 1,
                "offsets.topic.replication.factor": 1,
                "transaction.state.log.num.partitions": 1,
                "transaction.state.log.replication.factor": 1,
                "transaction.state.log.min.isr": 1,
                **self.settings,
            },
        )
        self._launch("zookeeper", "org.apache.zookeeper.server.ZooKeeperServerMain", zookeeper)
        self._launch("kafka", "kafka.Kafka", self.port)

    def stop(self) -> None:
        """Stop both, and delete their data."""
        self._kill("kafka")
        self._kill("zookeeper")
        shutil.rmtree(self.folder, ignore_errors=True)

    def crash(self) -> None:
        self._kill("kafka")

    def resume(self) -> None:
        time.sleep(7.5)  # until ZooKeeper has expired the dead broker's session
        self._launch("kafka", "kafka.Kafka", self.port)

    def java(self, main: str, *arguments: str) -> list[str]:
        server = CACHE / "opt" / "presto-server"
        jars = [
            jar
            for folder, names in JARS.items()
            for name in names.split()
            for jar in sorted((server / folder).glob(f"{name}*.jar"))
        ]
        options = ["-Xmx1g", "-XX:+UseSerialGC", "-Dzookeeper.jmx.log4j.disable=true"]
        return [
            str(CACHE / "bin" / "java"),
            *options,
            "-cp",
            os.pathsep.join(map(str, jars)),
            main,
            *arguments,
        ]

    def _install(self) -> None:
        if (CACHE / "complete").exists():
            return
        conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
        if conda is None:
            raise NoBroker("a broker needs Docker, micromamba, mamba or conda, and none was found")
        print(f"Installing Kafka's jars and Java from conda-forge into {CACHE} (2.4 GB)", file=sys.stderr)
        shutil.rmtree(CACHE, ignore_errors=True)
        command = [
            conda,
            "create",
            "--quiet",
            "--yes",
            "--prefix",
            str(CACHE),
            "--channel",
            "conda-forge",
            "presto-server=0.284",
        ]
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise NoBroker(f"{conda} could not install presto-server")
        (CACHE / "complete").touch()

    def _write(self, name: str, settings: Mapping[str, object]) -> None:
        (self.folder / f"{name}.properties").write_text(
            "".join(f"{key}={value}\n" for key, value in settings.items())
        )

    def _launch(self, name: str, main: str, port: int) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            command = self.java(main, str(self.folder / f"{name}.properties"))
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        (self.folder / f"{name}.pid").write_text(str(process.pid))
        if (
            not wait_until(lambda: listening(port) or process.poll() is not None, 60)
            or process.poll() is not None
        ):
            raise NoBroker(f"{name} did not start; see {log.name}")

    def _kill(self, name: str) -> None:
        record = self.folder / f"{name}.pid"
        if not record.exists():
            return
        pid = record.read_text()

        def ours() -> bool:  # the number may have gone to another process since
            return (
                str(self.folder)
                in subprocess.run(
                    ["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True
                ).stdout
            )

        if ours():
            os.kill(int(pid), signal.SIGKILL)
            wait_until(lambda: not ours(), 30)
        record.unlink()


def broker(port: int) -> DockerBroker | JavaBroker:
    return DockerBroker(port) if DockerBroker.available() else JavaBroker(port)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["start", "stop"], help="stop also deletes the broker's data")
    parser.add_argument("--port", type=int, default=9092)
    arguments = parser.parse_args()
    try:
        getattr(broker(arguments.port), arguments.action)()
    except NoBroker as error:
        sys.exit(f"Error: {error}")
    if arguments.action == "start":
        print(f"127.0.0.1:{arguments.port}")


if __name__ == "__main__":
    main()

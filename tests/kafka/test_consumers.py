"""The forwarder and the example consumer, on a real broker."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from threading import Timer

import orjson
import pytest
from making import COMMAND, cli
from receiving import ALERT, HANG, receiving, stored

from flowprism.stream.kafka.admin import admin
from flowprism.stream.kafka.store import KafkaStore
from flowprism.stream.kafka.topics import ensure

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "consumer.py"


@pytest.fixture
def store(cluster):
    with admin(cluster) as client:
        ensure(client, {cluster.topic("alerts"): (1, {})})
    return KafkaStore(cluster)


def test_the_forwarder_resumes_after_a_kill_and_drops_repeats(on, store):
    store.append("alerts", stored(1, 2, 1))
    with receiving() as hook:
        hook.answers = [200, 400, HANG]
        with subprocess.Popen([*COMMAND, "forward", hook.url, *on], stderr=subprocess.DEVNULL) as forwarder:
            try:
                assert hook.numbers(2) == [1, 2]
                store.append("alerts", stored(3, 1, 2, 4))
                assert hook.numbers(1) == [3]
            finally:
                forwarder.kill()

        assert "Sent 2 alerts; 1 refused" in cli("forward", hook.url, *on, "--drain").stderr
        assert hook.numbers() == [3, 4]


def test_the_example_consumer_tells_of_each_opening_and_closing_once(kafka, cluster, store):
    later = [replace(ALERT, id="1" * 16, status="update"), replace(ALERT, id="2" * 16, status="closed")]
    store.append("alerts", map(orjson.dumps, [ALERT, ALERT, *later]))

    command = [sys.executable, EXAMPLE, kafka, cluster.topic("alerts")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as consumer:
        limit = Timer(60, consumer.kill)
        limit.start()
        lines = [consumer.stdout.readline() for _ in range(2)]
        limit.cancel()
        consumer.kill()

    assert lines == [
        f"{ALERT.incident} {status} horizontal_scan '10.0.0.7'\n" for status in ("open", "closed")
    ]

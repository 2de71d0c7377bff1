"""The console on a real broker, beside running services."""

import html
import re
import signal
import subprocess
from contextlib import closing

import networkx as nx
import pytest
from consoles import MARKUP, Console
from kafka import KafkaProducer
from making import COMMAND
from rig import wait_for

from flowprism.stream.errors import FlowprismError
from flowprism.stream.feedback.joining import join
from flowprism.stream.feedback.verdicts import standing
from flowprism.stream.kafka.topics import prepare


def test_incidents_verdicts_and_health(on, cluster, capture, traffic):
    console, host = Console(cluster), traffic.attacks[0].node
    with pytest.raises(FlowprismError, match="there is no topic"):
        console.board.refresh()
    prepare(cluster, cluster.inputs)
    lines = capture.read_bytes().splitlines()[:6000]
    messages = [b"\n".join(lines[start : start + 100]) for start in range(0, len(lines), 100)]

    def send(values):
        with closing(KafkaProducer(**cluster.client())) as producer:
            for value in values:
                producer.send(cluster.topic("flows"), value, partition=0)

    def services():
        console.get("/health")
        pipeline = console.board.pipeline  # None until a new broker has elected its groups' coordinators
        return [(own.name, own.running, own.lag) for own in pipeline.services] if pipeline else [None]

    send([MARKUP.encode(), *messages[:9]])
    wait_for(lambda: services()[0] == ("intake", False, 10), 30, "the lag")
    assert "flowprism run intake window score --kafka" in console.get("/health")

    with subprocess.Popen([*COMMAND, "run", *on], stderr=subprocess.DEVNULL) as running:
        try:
            wait_for(lambda: services()[0] == ("intake", True, 0), 90, "intake")
            send(messages[9:])
            wait_for(lambda: host in console.listed(), 90, "the incident")
            wait_for(
                lambda: services() and any(rate for _, rate in console.board.pipeline.rates), 30, "a rate"
            )
            wait_for(lambda: console.get("/health").count("Keeping up") == 3, 30, "the services")
        finally:
            running.send_signal(signal.SIGTERM)

    incident = re.search(r'id="row-(\w+)"', console.get("/", node=host))[1]
    assert "Marked" in console.post(f"/incidents/{incident}/verdict", verdict="attack")
    assert console.listed(verdict="attack") == [host]
    store = console.board.source.store
    assert [judged.host for judged in join(store, standing(store.read("feedback"))[0]).judged] == [host]
    assert nx.parse_graphml(console.get(f"/alerts/{incident}.graphml")).nodes[host]["in_incident"]
    assert host in console.post("/allowlist", node=host)
    assert "In use" in console.get("/models")
    health = console.get("/health")
    assert MARKUP in html.unescape(health)
    assert "<img" not in health
    console.board.source.close()

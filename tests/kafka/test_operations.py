"""Running services, as an operator sees them."""

import os
import re
import signal
import socket
import time
from contextlib import ExitStack

import polars as pl
import psutil
import pytest
from broker import free_port
from faults import four_sites
from making import cli, json_lines
from rig import Run, read_json, wait_for

from flowprism.model.card import read_card
from flowprism.stream.kafka.admin import admin
from flowprism.stream.kafka.cluster import Cluster


def test_two_of_each_service_on_four_sites_give_the_alerts_of_one(cluster, on, model, tmp_path):
    four_sites(seed=0, minutes=60).write_ndjson(tmp_path / "flows")
    settings = ("--model", model, "--site-field", "site")
    alone = ("--kafka", cluster.address, "--prefix", f"{cluster.prefix}-alone")
    cli("replay", tmp_path / "flows", *alone, "--speed", "max", "--site-field", "site")
    cli("run", *alone, *settings, "--drain")

    with ExitStack() as stack:
        runs = [stack.enter_context(Run(cluster, tmp_path / "log", *settings)) for _ in range(2)]

        def share(run):
            return run.get("/metrics")[1].count("\nflowprism_lag_messages{")

        wait_for(lambda: [share(run) for run in runs] == [6, 6], 90, "each service to hold two partitions")
        cli("replay", tmp_path / "flows", *on, "--speed", "max", "--site-field", "site")
        for name in ("flowprism_flows_total", "flowprism_held_flows", "flowprism_window_flows_count"):
            wait_for(lambda: all(run.metric(name) for run in runs), 60, f"both to have {name}")  # noqa: B023
        assert [run.stop() for run in runs] == [0, 0]
    cli("run", *on, *settings, "--drain")

    shared, single = (
        sorted(json_lines(cli("alerts", *where).stdout), key=lambda a: a["id"]) for where in (on, alone)
    )
    assert len({alert["site"] for alert in single}) == 4
    assert [alert["id"] for alert in shared] == [alert["id"] for alert in single]
    assert [alert["score"] for alert in shared] == pytest.approx(
        [alert["score"] for alert in single], abs=1e-5
    )


def test_metrics_health_logs_and_a_silent_exporter(cluster, on, capture, model, tmp_path):
    flows = pl.read_ndjson(capture)
    stops_early = (pl.col("src_port") % 2 == 0) & (pl.col("end") < flows["end"][0] + 600)
    flows.with_columns(
        exporter=pl.when(stops_early).then(pl.lit("edge")).otherwise(pl.lit("core"))
    ).write_ndjson(tmp_path / "flows")

    with Run(cluster, tmp_path / "log", "--model", model) as run:
        wait_for(run.healthy, 60, "health")
        cli("replay", tmp_path / "flows", *on, "--speed", "max")
        wait_for(lambda: run.metric("flowprism_window_flows_count") == 29, 60, "the windows")
        wait_for(
            lambda: (
                run.metric("flowprism_held_flows") + run.metric("flowprism_window_flows_sum") == len(flows)
            ),
            20,
            "sums",
        )

        assert run.metric("flowprism_flows_total") == len(flows)
        assert run.metric("flowprism_late_flows_total") == 0
        assert run.metric("flowprism_model_info", model=read_card(model).name) == 1
        assert run.metric("flowprism_alerts_total", kind="exporter_silent", status="open") == 1
        assert run.metric("flowprism_watermark_delay_seconds", site="default") == pytest.approx(
            time.time() - flows["end"][-1], abs=120
        )
        assert all(
            run.metric("flowprism_stage_seconds_total", stage=stage)
            for stage in ("intake", "window", "score")
        )
        processes = [psutil.Process(run.process.pid), *psutil.Process(run.process.pid).children()]
        listening = [
            c.laddr for process in processes for c in process.net_connections() if c.status == "LISTEN"
        ]
        assert listening == [("127.0.0.1", run.port)]
        assert run.stop() == 0

    logs = json_lines((tmp_path / "log").read_text())
    assert any(re.search("on (cpu|cuda)", line["message"]) for line in logs if line["service"] == "score")
    assert {line["level"] for line in logs} == {"info"}
    assert [alert["node"] for alert in read_json(cluster, "alerts") if alert["role"] == "device"] == ["edge"]


def test_a_stalled_service_is_unhealthy_and_a_killed_one_is_started_again(cluster, tmp_path):
    with Run(cluster, tmp_path / "log", "intake") as run:
        wait_for(run.healthy, 60, "health")
        (child,) = [
            p for p in psutil.Process(run.process.pid).children() if "spawn_main" in " ".join(p.cmdline())
        ]
        os.kill(child.pid, signal.SIGSTOP)
        try:
            wait_for(lambda: run.get("/health") == (503, '{"intake":"stalled"}'), 60, "the stall to show")
        finally:
            child.kill()

        wait_for(run.healthy, 60, "the restart")
        assert run.metric("flowprism_restarts_total") == 1


def test_without_a_broker_run_waits_unhealthy_and_other_commands_say_so(tmp_path):
    with socket.socket() as closed:  # bound, and so ours, but not listening
        closed.bind(("127.0.0.1", free_port()))
        cluster = Cluster((f"127.0.0.1:{closed.getsockname()[1]}",))
        with Run(cluster, tmp_path / "log", "intake") as run:
            assert "no answer from Kafka" in cli("alerts", "--kafka", cluster.address, status=1).stderr
            wait_for(lambda: "trying again" in (tmp_path / "log").read_text(), 30, "the warning")

            assert run.get("/health") == (503, '{"intake":"starting"}')
            assert run.stop() == 0


def test_start_latest_skips_only_before_the_first_start(on, capture, tmp_path):
    (tmp_path / "few").write_text("".join(capture.read_text().splitlines(keepends=True)[:10]))

    def flows_read():
        cli("replay", tmp_path / "few", *on, "--speed", "max")
        return cli("run", "intake", *on, "--start", "latest", "--drain").stderr

    assert "read 0 flows" in flows_read()
    assert "read 10 flows" in flows_read()


def test_partitions_that_are_added_change_no_alert(cluster, on, capture, model, tmp_path):
    lines = capture.read_text().splitlines(keepends=True)
    for name, part in (("first", lines[: len(lines) // 2]), ("second", lines[len(lines) // 2 :])):
        (tmp_path / name).write_text("".join(part))
    cli("replay", tmp_path / "first", *on, "--speed", "max")
    cli("run", "intake", *on, "--drain")
    with admin(cluster) as client:
        client.create_partitions(
            {
                topic: 7
                for topic in client.list_topics()
                if topic.startswith(cluster.prefix) and "setup" not in topic
            }
        )
    cli("replay", tmp_path / "second", *on, "--speed", "max")

    result = cli("run", *on, "--model", model, "--drain")

    assert "sites stay on the first 4" in result.stderr
    expected = json_lines(cli("detect", capture, "--model", model).stdout)
    assert [alert["id"] for alert in json_lines(cli("alerts", *on).stdout)] == [
        alert["id"] for alert in expected
    ]


@pytest.mark.parametrize(
    ("topic", "partitions", "configs", "cause"),
    [
        ("batches", 4, {"cleanup.policy": "compact"}, "would lose data"),
        ("score-checkpoints", 4, {"cleanup.policy": "delete"}, "would lose data"),
        ("graphs", 4, {"max.message.bytes": "100000"}, "max.message.bytes"),
        ("graphs", 2, {}, "has 2 partitions and needs 4"),
    ],
)
def test_a_topic_that_would_go_wrong_is_refused(cluster, on, topic, partitions, configs, cause):
    with admin(cluster) as client:
        options = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
        client.create_topics({cluster.topic(topic): options}, wait_for_metadata=True)

    assert cause in cli("run", "intake", *on, "--drain", status=1).stderr

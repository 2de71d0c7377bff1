"""The commands against a real broker."""

import signal
import subprocess
import time
from contextlib import closing

import pytest
from kafka import KafkaProducer
from making import COMMAND, cli, json_lines
from rig import read_json


@pytest.fixture(scope="module")
def expected(capture, model):
    return json_lines(cli("detect", capture, "--model", model).stdout)


def assert_same_alerts(alerts, expected):
    assert [alert["id"] for alert in alerts] == [alert["id"] for alert in expected]
    assert [alert["score"] for alert in alerts] == pytest.approx(
        [alert["score"] for alert in expected], abs=1e-5
    )
    assert [alert["evidence"]["summary"] for alert in alerts] == [
        alert["evidence"]["summary"] for alert in expected
    ]


def send(kafka, topic, values):
    with closing(KafkaProducer(bootstrap_servers=kafka, linger_ms=20)) as producer:
        for value in values:
            producer.send(topic, value, key=b"key", partition=0)


def test_a_replay_over_four_partitions_gives_detects_alerts_and_a_second_drain_adds_none(
    on, capture, model, expected
):
    cli("replay", capture, *on, "--speed", "max", "--partitions", 4)
    for _ in range(2):
        cli("run", *on, "--model", model, "--drain")

        assert_same_alerts(json_lines(cli("alerts", *on).stdout), expected)


def test_a_real_capture_gives_detects_alerts_with_each_service_run_alone(on, real_data, tmp_path):
    capture = real_data / "unsw-nb15" / "UNSW-NB15_1_first20000.csv.gz"
    cli("train", capture, "--out", tmp_path / "model", "--window", "20s", "--step", "10s", "--epochs", 10)
    cli("replay", capture, *on, "--speed", "max", "--per-message", 7)
    for service in ("intake", "window", "score"):
        cli("run", service, *on, "--model", tmp_path / "model", "--drain")

    expected = json_lines(cli("detect", capture, "--model", tmp_path / "model").stdout)
    assert len(expected) >= 8
    assert_same_alerts(json_lines(cli("alerts", *on).stdout), expected)


def test_a_replayed_table_gives_detects_alerts(on, table, table_model):
    cli("replay", table, *on, "--speed", "max", "--window-records", 250)
    cli("run", *on, "--model", table_model, "--drain")

    expected = json_lines(cli("detect", table, "--model", table_model).stdout)
    assert len(expected) == 200
    assert_same_alerts(json_lines(cli("alerts", *on).stdout), expected)


def test_replayed_telemetry_gives_detects_alerts(on, mesh_files):
    assert "telemetry" in cli("replay", mesh_files[0], *on, "--speed", "max", "--per-message", 9).stderr
    cli("run", *on, *mesh_files[1:], "--drain")

    expected = json_lines(cli("detect", *mesh_files).stdout)
    assert len(expected) >= 16
    assert_same_alerts(json_lines(cli("alerts", *on).stdout), expected)


def test_a_model_for_other_windows_stops_the_worker_until_one_that_fits_is_given(
    on, capture, model, expected, table_model
):
    cli("replay", capture, *on, "--speed", "max", "--per-message", 100)
    cli("run", "intake", "window", *on, "--drain")

    assert (
        "a window of 60s is waiting"
        in cli("run", "score", *on, "--model", table_model, "--drain", status=1).stderr
    )
    cli("run", "score", *on, "--model", model, "--drain")

    assert_same_alerts(json_lines(cli("alerts", *on).stdout), expected)


def test_running_services_alert_without_a_drain_and_resume_after_a_stop(
    on, capture, model, expected, tmp_path
):
    lines = capture.read_text().splitlines(keepends=True)
    (tmp_path / "first").write_text("".join(lines[: len(lines) // 2]))
    (tmp_path / "second").write_text("".join(lines[len(lines) // 2 :]))
    with subprocess.Popen([*COMMAND, "run", *on, "--model", model]) as services:
        with subprocess.Popen(
            [*COMMAND, "alerts", *on, "--follow"], stdout=subprocess.PIPE, text=True
        ) as follower:
            time.sleep(7)  # long enough for every partition to count as idle
            cli("replay", tmp_path / "first", *on, "--speed", "max")
            first = follower.stdout.readline()
            follower.terminate()
        services.send_signal(signal.SIGTERM)
    assert services.returncode == 0
    assert json_lines(first)[0]["id"] == expected[0]["id"]

    cli("replay", tmp_path / "second", *on, "--speed", "max")
    cli("run", *on, "--model", model, "--drain")

    assert_same_alerts(json_lines(cli("alerts", *on).stdout), expected)


def test_bad_messages_are_rejected_alone_with_their_positions(
    on, kafka, prefix, cluster, capture, model, expected
):
    good = capture.read_bytes().splitlines()
    bad = [None, b"", good[0][:50], b"\xff\x00", b"[1]", good[0].replace(b'"bytes":', b'"bytes":"many","x":')]
    send(kafka, f"{prefix}.flows", good[:100] + bad + good[100:])

    cli("run", *on, "--model", model, "--drain")

    assert_same_alerts(json_lines(cli("alerts", *on).stdout), expected)
    rejected = read_json(cluster, "rejected")
    assert [report["offset"] for report in rejected] == list(range(100, 106))
    assert rejected[2]["payload"] == good[0][:50].decode()
    assert rejected[5]["reason"] == "bad bytes"


def test_a_topic_of_nothing_usable_is_a_loud_error(on, kafka, prefix):
    send(kafka, f"{prefix}.flows", [b'{"from": "10.0.0.1", "to": "10.0.0.2"}'] * 5)

    error = cli("run", "intake", *on, "--drain", status=1).stderr

    assert "every record was rejected" in error
    assert "no column src_ip or dst_ip" in error


def test_missing_topics_are_named(on):
    assert "no topic" in cli("alerts", *on, status=1).stderr
    assert "'netflow' does not exist" in cli("run", "intake", *on, "--topic", "netflow", status=1).stderr

"""The loop on a local store, through the commands."""

import json

import polars as pl
import pytest
from making import T0, cli, flow, frame, json_lines, run

from flowprism.model.card import read_card
from flowprism.model.errors import ModelError
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.errors import FlowprismError
from flowprism.stream.records import as_records
from flowprism.stream.settings import STARTER

SIZE = {"minutes": 30, "hosts": 200, "flows_per_minute": 500, "look_alike": "discovery"}


def opened(output):
    return [alert for alert in json_lines(output) if alert["status"] == "open"]


def test_verdicts_of_which_some_are_wrong_silence_a_look_alike_until_a_rollback(tmp_path, caplog):
    store, past, later = ("--store", tmp_path / "store"), Traffic(30, **SIZE), Traffic(31, **SIZE)
    alerts = opened(run("detect", past.write(tmp_path / "past"), *store))
    assert opened(run("alerts", *store)) == alerts
    run("feedback", alerts[0]["id"], "benign", *store)
    assert "Too few verdicts" in run("retrain", *store)
    mistaken = next(alert["node"] for alert in alerts[3:] if alert["node"] not in past.named)
    rows = [
        f"{a['incident']},{'attack' if a['node'] in (*past.named, mistaken) else 'benign'}" for a in alerts
    ]
    (tmp_path / "v.csv").write_text("\n".join(["id,verdict", *rows, "1.2E+15,benign", f"{'0' * 16},attack"]))

    run("feedback", "--csv", tmp_path / "v.csv", *store)
    report = run("retrain", *store)

    assert f"line {len(rows) + 2}: '1.2e+15' is not" in caplog.text
    assert "set aside" in caplog.text
    assert "1 without a window, 1 malformed" in report
    versions = json.loads(run("models", *store, "--json"))
    assert f"Published model {versions['current']}." in report
    after = opened(run("detect", later.write(tmp_path / "later"), *store))
    assert {alert["model"] for alert in after} == {versions["current"]}
    assert {alert["node"] for alert in after} >= set(later.named)
    assert sum(alert["node"] in later.look_alikes.values() for alert in after) <= 2

    run("models", "rollback", *store)
    assert {alert["node"] for alert in opened(run("detect", tmp_path / "later", *store))} >= set(
        later.look_alikes.values()
    )


def test_pins_and_refused_models(tmp_path, capture, model, table_model):
    store, starter, own = ("--store", tmp_path), read_card(STARTER).name, read_card(model).name

    def state(*arguments):
        found = json.loads(run("models", *arguments, *store, "--json"))
        return found["current"], found["pinned"]

    run("detect", capture, *store)
    assert state("use", model) == (own, False)
    assert state("use", starter[:6]) == (starter, True)
    (tmp_path / "bad").write_bytes(model.read_bytes()[:-1] + b"?")
    for name, cause in (
        (tmp_path / "bad", "damaged"),
        (table_model, "not for the windows"),
        ("nope", "neither"),
    ):
        with pytest.raises((FlowprismError, ModelError), match=cause):
            state("use", name)
    assert state() == (starter, True)
    assert state("use", "latest") == (own, False)
    assert state("rollback") == (starter, False)
    assert state("use", STARTER) == (starter, False)


def test_the_allowlist_is_kept_applied_and_counted(tmp_path, capture, traffic):
    store, host = ("--store", tmp_path), traffic.attacks[0].node
    run(
        "allow",
        "add",
        f"::ffff:{host}",
        "2001:DB8::/32",
        "router-1",
        "--for",
        "2h",
        "--note",
        "audit",
        *store,
    )
    run("allow", "remove", "router-1", *store)

    result = cli("detect", capture, *store)

    assert [line.split()[0] for line in run("allow", *store).splitlines()] == [host, "2001:db8::/32"]
    assert {alert["node"] for alert in opened(result.stdout)} == set(traffic.named) - {host}
    assert "The allowlist suppressed" in result.stderr
    assert "not an address" in cli("allow", "add", "10.0.0.300", *store, status=2).stderr
    assert "does not begin a prefix" in cli("allow", "add", "10.0.0.1/1", *store, status=2).stderr
    assert "holds no store" in cli("retrain", "--store", tmp_path / "none", status=1).stderr


def test_missed_attacks_teach_the_model_to_find_their_like(tmp_path):
    """Each of some hosts in turn sends a few odd datagrams, which the starter lets pass."""
    store, traffic = (
        ("--store", tmp_path),
        Traffic(32, minutes=30, hosts=100, flows_per_minute=200, attack_count=0),
    )
    odd = {minute: f"10.8.0.{minute}" for minute in range(2, 30, 2)}
    tunnels = [
        flow(
            host,
            "100.70.0.1",
            traffic.start - T0 + 60 * minute + n,
            src_port=40000 + n,
            dst_port=53,
            protocol=17,
            tcp_flags=None,
            bytes=9000,
            reverse_bytes=800,
        )
        for minute, host in odd.items()
        for n in range(20)
    ]
    as_records(pl.concat([*traffic, frame(tunnels)], how="diagonal")).write_ndjson(tmp_path / "flows")
    assert not {alert["node"] for alert in opened(run("detect", tmp_path / "flows", *store))} & set(
        odd.values()
    )
    for host in list(odd.values())[:9]:
        run("feedback", host, "attack", "--from", "2026-01-05 08:00", "--to", "2026-01-05 09:00", *store)

    assert "Published" in run("retrain", *store)

    assert {alert["node"] for alert in opened(run("detect", tmp_path / "flows", *store))} == set(odd.values())

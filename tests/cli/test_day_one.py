"""No labels and no --model."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from making import cli, json_lines

from flowprism.model.card import read_card
from flowprism.stream.alerts.kinds import TECHNIQUES
from flowprism.stream.demo.attacks import BRIEF
from flowprism.stream.demo.scenes import scene
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.demo.views import View
from flowprism.stream.flows import SCHEMA
from flowprism.stream.records import as_records


def opened(*arguments):
    return [alert for alert in json_lines(cli("detect", *arguments).stdout) if alert["status"] == "open"]


def test_each_attack_is_one_incident_with_its_kind_and_technique(tmp_path):
    traffic = Traffic(21, minutes=54, hosts=600, flows_per_minute=1000, attack_count=len(BRIEF), kinds=BRIEF)

    alerts = opened(traffic.write(tmp_path / "flows"))

    expected = {node: "flood" if kind.endswith("flood") else kind for node, kind in traffic.named.items()}
    assert {(alert["node"], alert["kind"]) for alert in alerts} <= expected.items()
    assert len(expected) - 1 <= len(alerts) <= len(BRIEF)
    assert all(alert["technique"][:5] == TECHNIQUES[alert["kind"]][:5] for alert in alerts)


def test_a_beacon_is_found_across_windows(tmp_path):
    traffic = Traffic(22, minutes=70, hosts=60, flows_per_minute=100, attack_count=1, kinds=("beaconing",))
    beacon = replace(traffic.attacks[0], start=traffic.start + 900, seconds=3000, rate=1 / 60)
    calls = beacon.flows(np.random.default_rng(0), beacon.start, beacon.start + 3000)
    as_records(pl.concat([*replace(traffic, attack_count=0), calls])).write_ndjson(tmp_path / "flows")

    assert [(a["node"], a["kind"], a["technique"]) for a in opened(tmp_path / "flows")] == [
        (beacon.node, "beaconing", "T1071")
    ]


def test_fitting_sets_each_sites_threshold_by_its_budget_and_keeps_finding_attacks(
    tmp_path, capture, traffic
):
    quiet = pl.concat(Traffic(23, minutes=20, hosts=100, flows_per_minute=300, attack_count=0))
    sites = pl.concat(
        as_records(quiet).drop("label").with_columns(pop=pl.lit(name)) for name in ("east", "west")
    )
    sites.write_csv(tmp_path / "flows")

    cli(
        "train",
        tmp_path / "flows",
        "--site-field",
        "pop",
        "--alert-budget",
        "1,west=1000",
        "--out",
        tmp_path / "m",
    )

    assert read_card(tmp_path / "m").site_thresholds == {"east": 0.8, "west": 0.5}
    assert {alert["node"] for alert in opened(capture, "--model", tmp_path / "m")} >= set(traffic.named)


def test_scenes_differ_and_follow_their_seed():
    scenes = [scene(9, number).flows for number in range(12)]

    assert scene(9, 0).flows.equals(scenes[0])
    assert len({View.of(flows) for flows in scenes}) >= 4
    assert all(flows.select(SCHEMA.names()).schema == SCHEMA for flows in scenes)


@pytest.mark.parametrize(
    ("path", "hosts"),
    [
        ("dapt2020/enp0s3-monday-pvt.pcap_Flow.csv.gz", {"192.168.3.1"}),
        ("iot-23/CTU-IoT-Malware-Capture-34-1.conn.log.labeled.gz", {"192.168.1.195"}),
        ("ctu-13-derived/scenario11_no_background.csv.gz", {"147.32.84.165", "147.32.84.191"}),
    ],
)
def test_the_starter_names_real_attackers(real_data, path, hosts):
    assert {alert["node"] for alert in opened(real_data / path)} >= hosts

"""Drives the scoring stage with chosen scores, so that the model's quality plays no part."""

import numpy as np
import pytest
from making import flow, windows

from flowprism.stream.addresses import to_text
from flowprism.stream.alerts import incidents
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.flows import SYN

BAD, GOOD, SERVER = "10.0.0.66", "10.0.0.1", "10.0.0.2"
PROBE = {"tcp_flags": SYN, "packets": 1, "bytes": 40, "reverse_packets": 0, "reverse_bytes": 0}


@pytest.fixture(scope="module")
def alerts_of(model):
    scorer = Scorer(model)

    def run(records, hostile=lambda address: address == BAD):
        state, alerts = incidents.Incidents(), []
        for graphs in windows(records):
            scored = scorer.score(graphs)
            scored.scores[:] = np.array([hostile(to_text(address)) for address in graphs.addresses])
            alerts += scorer.alerts(graphs, scored, state)
        return alerts + scorer.finish("default", state)

    return run


def scan(minutes):
    return [
        flow(BAD, f"10.1.{minute}.{n}", 60 * minute + n, **PROBE) for minute in minutes for n in range(40)
    ]


def test_a_long_scan_is_one_incident_and_a_later_scan_another(alerts_of):
    background = [flow(GOOD, SERVER, 60 * minute) for minute in range(60)]

    alerts = alerts_of(background + scan(range(12)) + scan([40]))

    assert [(alert.status, alert.window_start[11:16]) for alert in alerts] == [
        *[("open", "22:20"), ("update", "22:25"), ("update", "22:30"), ("closed", "22:31")],
        *[("open", "23:00"), ("closed", "23:00")],
    ]
    assert [alert.incident == alerts[0].incident for alert in alerts] == [True] * 4 + [False] * 2
    assert len({alert.id for alert in alerts}) == 6
    assert {(alert.node, alert.role, alert.kind) for alert in alerts} == {(BAD, "source", "horizontal_scan")}
    assert alerts[3].evidence["windows"] == 12


def test_many_sources_on_one_target_are_one_incident_and_a_scanner_keeps_its_own(alerts_of):
    flood = [flow(f"198.18.{n // 250}.{n % 250}", SERVER, n / 100, **PROBE) for n in range(3000)]

    alerts = alerts_of(flood + scan([0]), hostile=lambda address: address != SERVER)

    opened = [alert for alert in alerts if alert.status == "open"]
    assert [(alert.node, alert.role, alert.kind) for alert in opened] == [
        (SERVER, "target", "flood"),
        (BAD, "source", "horizontal_scan"),
    ]
    assert "3,000 of its 3,000 sources" in opened[0].evidence["summary"]


def test_only_a_real_host_that_sent_something_is_blamed(alerts_of):
    sources = ["0.0.0.0", "255.255.255.255", "224.0.0.251", "::", "ff02::1", BAD]

    alerts = alerts_of([flow(source, SERVER) for source in sources], hostile=lambda _: True)

    assert {alert.node for alert in alerts} == {BAD}


def test_the_evidence_gives_values_peers_and_metapaths(alerts_of):
    probes = [flow(BAD, SERVER, n / 20, dst_port=n + 1, **PROBE) for n in range(500)]

    alert = alerts_of([*probes, flow(BAD, GOOD, 3)])[0]

    assert alert.kind == "vertical_scan"
    assert alert.evidence["summary"].startswith("Opened 501 connections to 2 hosts; 500 ")
    assert {"out_ports": 500}.items() <= {f["name"]: f["value"] for f in alert.evidence["features"]}.items()
    assert alert.evidence["peers"] == [
        {"node": SERVER, "flows": 500, "bytes": 20_000, "ports": [1, 2, 3]},
        {"node": GOOD, "flows": 1, "bytes": 5000, "ports": [443]},
    ]
    assert 0.5 < sum(path["share"] for path in alert.evidence["metapaths"]) <= 1.002


def test_past_the_cap_alerts_say_how_many_were_held_back(alerts_of, monkeypatch):
    monkeypatch.setattr(incidents, "MOST_OPENED", 3)

    alerts = alerts_of([flow(f"10.3.0.{n}", SERVER) for n in range(10)], hostile=lambda _: True)

    assert [alert.evidence["held_back"] for alert in alerts if alert.status == "open"] == [7] * 3

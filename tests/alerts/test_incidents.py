"""Drives the scoring stage with chosen scores, so that the model's quality plays no part."""

import numpy as np
import pytest
from making import T0, flow, windows

from flowprism.stream.addresses import to_text
from flowprism.stream.alerts import incidents
from flowprism.stream.alerts.allowlist import Allowlist, Rule
from flowprism.stream.alerts.stage import Scorer
from flowprism.stream.flows import SECOND, SYN, UDP
from flowprism.stream.settings import STARTER
from flowprism.stream.windows.exporters import Silence

BAD, GOOD, SERVER = "10.0.0.66", "10.0.0.1", "10.0.0.2"
PROBE = {"tcp_flags": SYN, "packets": 1, "bytes": 40, "reverse_packets": 0, "reverse_bytes": 0}


@pytest.fixture(scope="module")
def scorer():
    return Scorer(STARTER)


@pytest.fixture
def alerts_of(scorer):
    def run(records, hostile=lambda address: address == BAD, allowed=()):
        state, alerts = incidents.Incidents(), []
        scorer.allowlist = Allowlist(allowed)
        scorer.suppressed.clear()
        for graphs in windows(records):
            scored = scorer.score(graphs)
            scored.scores[:] = np.array([hostile(to_text(address)) for address in graphs.addresses])
            alerts += scorer.judge(graphs, scored, state).alerts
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
    assert "3,000 connections from 3,000" in opened[0].evidence["summary"]
    assert (opened[0].evidence["pattern"], opened[0].technique) == ("spoofed", "T1498.001")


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


def crowd(count, at=0, target=lambda _: SERVER, **fields):
    return [
        flow(f"198.18.{n // 250}.{n % 250}", target(n), at + n / 100, **PROBE | fields) for n in range(count)
    ]


def is_stranger(address):
    return address.startswith("198.")


def opened(alerts):
    return [(alert.node, alert.role, alert.kind) for alert in alerts if alert.status == "open"]


def test_a_flood_over_a_prefix_and_its_stragglers_are_one_incident(alerts_of):
    flood = crowd(3000, target=lambda n: f"10.0.7.{n % 100}") + crowd(3, 60, lambda n: f"10.0.7.{n}")

    alerts = alerts_of(flood, is_stranger)

    assert opened(alerts) == [("10.0.7.0/24", "target", "flood")]
    assert (alerts[0].evidence["pattern"], alerts[-1].evidence["windows"]) == ("prefix", 2)


def test_unasked_replies_are_a_reflected_flood(alerts_of):
    alerts = alerts_of(crowd(200, protocol=UDP, src_port=123, dst_port=40000, tcp_flags=None), is_stranger)

    assert opened(alerts) == [(SERVER, "target", "flood")]
    assert [alert.technique for alert in alerts] == ["T1498.002"] * 2


def test_an_attacker_cannot_hide_in_a_flood_on_its_target(alerts_of):
    guesses = [flow(BAD, SERVER, n, src_port=40000 + n, dst_port=22) for n in range(50)]

    alerts = alerts_of(crowd(500) + guesses, lambda address: address != SERVER)

    assert opened(alerts) == [(SERVER, "target", "flood"), (BAD, "source", "brute_force")]


@pytest.mark.parametrize(
    ("rule", "windows_named"),
    [
        (Rule(BAD), 0),
        (Rule("10.0.0.64/26", "horizontal_scan", site="default"), 0),
        (Rule(BAD, until=(T0 + 120) * SECOND), 1),
        (Rule("10.0.0.0/26"), 3),
        (Rule(BAD, "flood"), 3),
        (Rule(BAD, site="east"), 3),
        (Rule("fd00::/8"), 3),
    ],
)
def test_the_allowlist_hides_and_counts_only_what_it_covers(alerts_of, scorer, rule, windows_named):
    alerts = alerts_of(scan(range(3)), allowed=[rule])

    assert sum(alert.evidence.get("windows", 0) for alert in alerts) == windows_named
    assert scorer.suppressed.total() == 3 - windows_named


def test_an_ipv6_prefix_and_a_floods_target_or_sources_can_be_allowed(alerts_of):
    flows = [flow("2001:db8:1::5", "fd00::1"), flow("2001:db8:2::5", "fd00::1")]

    assert {a.node for a in alerts_of(flows, lambda _: True, [Rule("2001:db8:1::/48")])} == {"2001:db8:2::5"}
    assert alerts_of(crowd(100), is_stranger, [Rule(SERVER, "flood")]) == []
    assert alerts_of(crowd(100), is_stranger, [Rule("198.18.0.0/15")]) == []


def test_a_silence_in_a_devices_maintenance_is_never_told_of(scorer):
    scorer.allowlist, state = (
        Allowlist([Rule("Edge-1", until=100), Rule("192.0.2.0/24")]),
        incidents.Incidents(),
    )

    def told(name, since):
        return [
            a.status
            for over in (False, True)
            for a in scorer.silence(Silence("default", name, since, 10, over), state)
        ]

    assert told("edge-1", 50) == told("192.0.2.7", 500) == []
    assert told("edge-1", 150) == told("edge-2", 50) == ["open", "closed"]


def test_a_flood_from_a_multicast_address_is_an_incident_on_its_target(alerts_of):
    flood = [flow("230.1.2.3", SERVER, n / 20, src_port=1024 + n, **PROBE) for n in range(500)]

    assert opened(alerts_of(flood, lambda _: True)) == [(SERVER, "target", "flood")]


def test_a_flood_on_a_host_does_not_scatter_one_on_its_prefix(alerts_of):
    both = crowd(3000, target=lambda n: SERVER if n < 2500 else f"10.0.0.{100 + n % 100}")

    assert sorted(opened(alerts_of(both, is_stranger))) == [
        (node, "target", "flood") for node in ("10.0.0.0/24", SERVER)
    ]

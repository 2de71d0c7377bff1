from math import isnan

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import assert_same_hosts, flow, frame, hosts, windows

from flowprism.stream.flows import ACK, RST, SYN

A, B, C = "10.0.0.1", "10.0.0.2", "2001:db8::3"
UNANSWERED = {"reverse_packets": 0, "reverse_bytes": 0}


def turned(record):
    """The same record with its ends swapped."""
    pairs = [(f"src_{part}", f"dst_{part}") for part in ("high", "low", "port")]
    pairs += [(name, f"reverse_{name}") for name in ("packets", "bytes")]
    return record | {one: record[other] for pair in pairs for one, other in (pair, pair[::-1])}


def one_way(record):
    none = {"reverse_packets": None, "reverse_bytes": None}
    reply = turned(record) | none | {"start": record["start"] + 1}
    return [record | none] + [reply] * bool(record["reverse_packets"])


connections = st.lists(
    st.builds(
        lambda ends, at, service, answered, size: flow(
            *ends[:2], at, **service, bytes=size, **({} if answered else UNANSWERED)
        ),
        st.permutations([A, B, C, "192.0.2.9"]),
        st.integers(0, 179),
        st.sampled_from(
            [
                {"dst_port": 443},
                {"dst_port": 8080, "src_port": 2000},
                {"dst_port": 31337, "tcp_flags": SYN | RST | ACK},
                {"dst_port": 53, "protocol": 17, "tcp_flags": None},
                {"dst_port": 123, "src_port": 123, "protocol": 17, "tcp_flags": None},
                {"dst_port": None, "src_port": None, "protocol": 1, "tcp_flags": None},
            ]
        ),
        st.booleans(),
        st.integers(40, 10**6),
    ),
    min_size=1,
    max_size=25,
    unique_by=lambda record: record["start"],
)


@given(connections)
def test_one_way_and_two_way_records_give_the_same_features(records):
    split = [half for record in records for half in one_way(record)]

    assert_same_hosts(hosts(windows(split)), hosts(windows(records)))


@given(connections, st.randoms())
def test_the_order_of_records_does_not_matter(records, random):
    records = [record | {"end": record["end"] // 60_000_000 * 60_000_000} for record in records]

    assert_same_hosts(hosts(windows(random.sample(records, len(records)))), hosts(windows(records)))


def test_values_of_a_small_window():
    probes = [
        flow(A, B, 10 * n, dst_port=20 + n, tcp_flags=SYN, packets=1, bytes=40, **UNANSWERED)
        for n in range(3)
    ]
    found = hosts(windows([*probes, flow(A, C, 30)]))

    scanner = {
        **{"out_flows": 4, "out_peers": 2, "out_ports": 4, "out_ports_per_peer": 3, "out_busiest_peer": 3},
        **{
            "out_unanswered": 0.75,
            "out_syn_only": 0.75,
            "out_finished": 0.25,
            "out_tcp": 1,
            "out_top_port": 0.25,
        },
        **{
            "out_bytes_sent": 1120,
            "out_bytes_received": 4000,
            "out_packets_sent": 13,
            "out_packet_size": 5120 / 21,
        },
        **{"out_regularity": 1, "out_time_spread": 0.5, "in_flows": 0, "in_unanswered": 0},
    }
    server = {
        "in_flows": 1,
        "in_bytes_sent": 4000,
        "in_bytes_received": 1000,
        "in_peer_degree": 2,
        "out_flows": 0,
    }
    assert {name: found[0, A][name] for name in scanner} == pytest.approx(scanner)
    assert {name: found[0, C][name] for name in server} == pytest.approx(server)


@pytest.mark.parametrize("port", [443, 8080])
@pytest.mark.parametrize(
    "as_written", [turned, lambda record: one_way(record)[1]], ids=["swapped", "replies only"]
)
def test_a_busy_servers_replies_are_not_a_scan(port, as_written):
    records = [
        as_written(flow(f"10.1.0.{n}", B, n / 10, src_port=40000 + n, dst_port=port)) for n in range(200)
    ]

    server = hosts(windows(records))[0, B]

    assert (server["out_flows"], server["in_peers"], server["in_ports"]) == (0, 200, 1)


def test_a_scan_from_port_53_is_still_a_scan():
    probes = [flow(A, B, 1, src_port=53, dst_port=5000 + n, tcp_flags=SYN, **UNANSWERED) for n in range(50)]

    assert hosts(windows(probes))[0, A]["out_ports"] == 50


def test_a_flow_that_two_exporters_report_adds_no_peers_or_ports():
    records = [flow(A, B, 1), flow(A, C, 2, dst_port=80)]

    twice = hosts(windows(records * 2))[0, A]

    assert (twice["out_peers"], twice["out_ports"]) == (2, 2)


def test_a_long_flow_counts_at_its_rate():
    download = flow(A, B, 5, duration=22 * 3600, reverse_bytes=22 * 60 * 10**6)

    assert hosts(windows([download]))[0, A]["out_bytes_received"] == pytest.approx(10**6)


def test_huge_counters_stay_finite_and_fade_from_history():
    records = [flow(A, B, 60 * n, bytes=2**64 - 1 if n == 1 else 1000) for n in range(200)]

    found = hosts(windows(records))

    assert all(abs(value) < 1e20 for value in found[60, A].values())
    assert found[199 * 60, A]["out_bytes_sent_rise"] == pytest.approx(1, abs=0.01)


def test_fields_that_a_layout_lacks_are_unknown_and_direction_is_kept():
    kept = ["start", "end", "src_high", "src_low", "dst_high", "dst_low"]
    flows = frame([flow(A, B, 1), flow(A, B, 1), flow(B, A, 2)])
    flows = flows.with_columns(
        pl.lit(None, dtype).alias(n) for n, dtype in flows.schema.items() if n not in kept
    )

    host = hosts(windows(flows))[0, A]

    assert (host["out_flows"], host["in_flows"]) == (2, 1)
    for name in ("out_ports", "out_tcp", "out_reset", "out_unanswered", "in_bytes_sent", "out_duration"):
        assert isnan(host[name]), name


def test_whoever_began_an_attack_flow_is_the_attacker():
    attack = flow(A, B, 1, attack=True)
    (graphs,) = windows([*one_way(attack), flow(C, B, 2), flow("10.0.0.4", B, 3, attack=False)])

    assert graphs.labels.tolist() == [1, 0, -1, 0]
    assert graphs.senders.tolist() == [True, False, True, True]


def test_edges_are_undirected_and_single():
    (graphs,) = windows([flow(A, B), flow(B, A, dst_port=80), flow(A, A), flow(A, C)])

    assert graphs.row_starts.tolist() == [0, 2, 3, 4]
    assert graphs.columns.tolist() == [1, 2, 0, 0]

"""Awkward records as collectors write them, followed from their bytes to the hosts' features."""

import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from making import T0, assert_same_hosts, hosts, windows

from flowprism.stream.kafka.batching import Batcher, Source
from flowprism.stream.offline import ordered_flows
from flowprism.stream.readers.tally import Tally
from flowprism.stream.records import as_records
from flowprism.stream.settings import Reading, Windowing

A, B = "10.0.0.1", "10.0.0.2"


def record(at, start=None, **fields):
    times = {"time_flow_start_ns": at if start is None else start, "time_flow_end_ns": at}
    usual = {
        "type": "IPFIX",
        "src_addr": A,
        "dst_addr": B,
        "src_port": 50_000,
        "dst_port": 443,
        "proto": "TCP",
    }
    usual |= {"packets": 10, "bytes": 1000, "sampling_rate": 0, "sampler_address": "10.9.9.9"}
    return json.dumps({key: (T0 + time) * 10**9 for key, time in times.items()} | usual | fields)


@pytest.fixture
def from_file(tmp_path):
    def flows(lines, **settings):
        (tmp_path / "flows").write_text("\n".join(lines) + "\n")
        return pl.concat(ordered_flows([str(tmp_path / "flows")], Reading(**settings), Windowing(), Tally()))

    return flows


def from_kafka(lines, **settings):
    received = [
        SimpleNamespace(offset=n, timestamp=T0 * 1000, value=line.encode()) for n, line in enumerate(lines)
    ]
    messages = Batcher(Reading(**settings)).messages(Source("flows", 0), received, ["flows:0"])
    return pl.concat(pl.read_ipc_stream(message.value) for message in messages)


def test_a_sampling_rate_that_appears_later_is_no_surge(from_file):
    late = [record(60 * minute, sampling_rate=1000 * (minute > 4)) for minute in range(10)]

    def steady(rate):
        return hosts(
            windows(from_file([record(60 * n, packets=10 * rate, bytes=1000 * rate) for n in range(10)]))
        )

    for flows in (from_file(late), from_kafka(late)):
        assert_same_hosts(hosts(windows(flows)), steady(1))
    for flows in (from_file(late, sampling="all"), from_kafka(late, sampling_rates={"10.9.9.9": "1000"})):
        assert_same_hosts(hosts(windows(flows)), steady(1000))


def test_icmp_types_in_the_port_field_are_not_a_scan(from_file):
    def features(codes):
        return hosts(
            windows(from_file([record(1, proto="ICMP", src_port=0, dst_port=code) for code in codes]))
        )

    assert_same_hosts(features(range(768, 784)), features([0] * 16))


def test_odd_times_and_zero_packets_give_no_negative_or_infinite_rate(from_file):
    lines = [
        record(1, start=9),
        record(2, time_flow_start_ns=0),
        record(3, packets=0),
        record(4, packets=0, bytes=0),
    ]
    flows = from_file(lines)

    found = hosts(windows(flows))

    assert (flows["end"] // 10**6 - T0).to_list() == [1, 2, 3, 4]
    assert (found[0, A]["out_bytes_sent"], found[0, A]["out_packets_sent"]) == (3000, 20)
    assert not np.isinf([list(features.values()) for features in found.values()]).any()


def test_a_file_wholly_in_1970_replays(from_file):
    flows = from_file([record(60 * minute - T0) for minute in range(3)])

    replayed = from_kafka(as_records(flows).write_ndjson().splitlines())

    assert replayed["end"].to_list() == [0, 60_000_000, 120_000_000]
    assert_same_hosts(hosts(windows(replayed)), hosts(windows(flows)))


def test_an_unused_field_never_rejects_a_record(from_file):
    lines = [record(1, in_if=2**32 - 1, src_mac=2**64 + 1, as_path={"a": None}, sequence_num=-1e300)]

    assert len(from_file(lines)) == len(from_kafka(lines)) == 1


def test_a_topic_with_only_suricatas_netflow_events_names_the_option(caplog):
    event = json.dumps({"event_type": "netflow", "flow_id": 1, "src_ip": A, "dest_ip": B}).encode()
    batcher = Batcher(Reading())

    batcher.messages(Source("flows", 0), [SimpleNamespace(offset=0, timestamp=0, value=event)], [])

    assert batcher.skipped == {"netflow_copy_of_a_flow": 1}
    assert "--suricata-events netflow" in caplog.text

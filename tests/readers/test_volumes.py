import json
import logging

import pytest

from flowprism.stream.errors import FlowprismError
from flowprism.stream.readers.summary import summarise
from flowprism.stream.records import as_records
from flowprism.stream.settings import Reading


def sampled(rate, kind="IPFIX", exporter="a", **more):
    ends = {"src_addr": "10.0.0.1", "dst_addr": "10.0.0.2", "time_received_ns": 10**18}
    return {
        **ends,
        "type": kind,
        "sampling_rate": rate,
        "sampler_address": exporter,
        "packets": 1,
        "bytes": 114,
        **more,
    }


@pytest.fixture
def counters(read, poll):
    """Packets and bytes, which must be the same from a file and from messages."""

    def counters(record, **settings):
        flows = read([record], **settings).flows
        assert poll([json.dumps(record).encode()], **settings).flows.drop("row", "index").equals(flows)
        return flows.select("packets", "bytes").row(0)

    return counters


@pytest.mark.parametrize(
    ("record", "settings", "expected"),
    [
        (sampled(100, "SFLOW_5"), {}, (100, 10_000)),
        (sampled(100, "NETFLOW_V5"), {}, (100, 11_400)),
        (sampled(0, "NETFLOW_V5"), {}, (1, 114)),
        (sampled("junk", "NETFLOW_V5"), {}, (1, 114)),
        (sampled(2**32 - 1, "NETFLOW_V5"), {}, (1, 114)),
        (sampled(100, "NETFLOW_V5", bytes=2**63), {}, (100, 2**64 - 1)),
        (sampled(100, "SFLOW_5"), {"sampling": "none"}, (1, 100)),
        (sampled(100), {}, (1, 114)),
        (sampled(100), {"sampling": "all"}, (100, 11_400)),
        (sampled(0), {"sampling": "all"}, (1, 114)),
        (sampled(0), {"sampling_rates": {"a": "10", "*": "20"}}, (10, 1140)),
        (
            sampled(100, exporter="b"),
            {"sampling_rates": {"a": "10", "*": "20"}, "sampling": "all"},
            (20, 2280),
        ),
        (
            {"src_ip": "::1", "dst_ip": "::2", "packets": 2, "n": 5},
            {"columns": {"sampling_rate": "n"}},
            (10, None),
        ),
    ],
)
def test_sampling(counters, record, settings, expected):
    assert counters(record, **settings) == expected


def test_pmacct_is_multiplied_only_on_request_and_nfdump_never(counters):
    counts = {"sampling_rate": 100, "packets": 1, "bytes": 40, "in_packets": 1, "in_bytes": 40}
    pmacct, nfdump = {"ip_src": "::1", "ip_dst": "::2"}, {"src6_addr": "::1", "dst6_addr": "::2"}
    assert counters(pmacct | counts) == (1, 40)
    assert counters(pmacct | counts, sampling="all") == (100, 4000)
    assert counters(nfdump | counts, sampling="all", sampling_rates={"*": "100"}) == (1, 40)


def test_a_rate_that_is_not_applied_is_mentioned_once(read, caplog):
    with caplog.at_level(logging.INFO, "flowprism"):
        read([sampled(100)] * 9, block=300)
    assert [text.partition(",")[0] for text in caplog.messages] == [
        "exporter 'a' announces a sampling rate of 100"
    ]


@pytest.mark.parametrize("block", [100, 700, 1 << 20])
def test_in_files_a_missing_rate_is_the_exporters_nearest(read, block):
    rates = [("a", 0), ("b", 0), ("c", 0), ("a", 10), ("b", 5), ("a", 0), ("a", 20), ("a", 0), ("b", 0)]
    records = [sampled(rate, exporter=name) for name, rate in rates]
    assert read(records, block=block, sampling="all")["packets"] == [10, 5, 1, 10, 5, 10, 20, 20, 5]


def test_replay_multiplies_once_and_inspect_never(read, tmp_path):
    settings = {"sampling": "all", "sampling_rates": {"*": "100"}}
    flows = read([sampled(100, "SFLOW_5")], **settings).flows
    assert read(as_records(flows).write_ndjson(), **settings).flows.equals(flows)
    (tmp_path / "flows").write_text(json.dumps(sampled(100, "SFLOW_5")))
    summary = summarise([str(tmp_path / "flows")], Reading(**settings))
    assert (summary["packets"], summary["bytes"]) == (1, 114)


@pytest.mark.parametrize("rate", ["0", "1:100", "99999999"])
def test_a_rate_that_cannot_apply_is_refused(read, rate):
    with pytest.raises(FlowprismError, match="--sampling-rates"):
        read([sampled(0)], sampling_rates={"a": rate})


def test_bytes_are_those_of_the_ip_layer(read):
    frames = read("SrcAddr,DstAddr,SrcPkts,SrcBytes,DstPkts,DstBytes\n::1,::2,2,148,1,74\n::1,::2,9,20,0,0\n")
    assert (frames["bytes"], frames["reverse_bytes"]) == ([120, 20], [60, 0])
    header = "Src IP,Dst IP,Protocol,Flow Duration,Tot Fwd Pkts,TotLen Fwd Pkts\n"
    assert read(header + "10.0.0.1,10.0.0.2,6,1,2,0\n2001:db8::1,::2,17,1,1,30\n")["bytes"] == [80, 78]

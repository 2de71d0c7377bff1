import gzip

import goflow2
import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.errors import FlowprismError
from flowprism.stream.readers.wire_format import BYTES, MOST_FIELDS, VARINT, Wire

EXTENDED = goflow2.message_class(
    as_path=(102, "uint32", True),
    mpls_ip=(82, "bytes", True),
    ratio=(1000, "double", False),
    share=(70_000, "float", False),
    change=(2**29 - 1, "int64", False),
)
ENDS = {"type": 4, "src_addr": "10.0.0.1", "dst_addr": "2001:db8::2"}
COUNTS = st.integers(0, 64).flatmap(lambda bits: st.integers(2**bits // 2, 2**bits - 1))
RECORDS = st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(("type", "bytes", "src_mac", "time_flow_end_ns"), COUNTS),
        "src_addr": st.ip_addresses().map(str),
        "as_path": st.lists(st.integers(0, 2**32 - 1), max_size=40),
        "mpls_ip": st.lists(st.binary(max_size=16), max_size=3),
        **dict.fromkeys(("ratio", "share"), st.floats(width=32)),
        "change": st.integers(-(2**63), 9),
    },
)


def body(**fields):
    return goflow2.as_message(fields, EXTENDED).SerializeToString()


def message(size=1, **fields):
    return goflow2.prefixed(body(**ENDS | fields, bytes=size))


def decode(bodies):
    """Each record's bytes, end and source, or None if it is broken."""
    data, ends = b"".join(bodies), np.cumsum([len(one) for one in bodies])
    starts = ends - [len(one) for one in bodies]
    values, places, sound = Wire(data).fields(starts, ends, [(9, VARINT), (112, VARINT), (6, BYTES)])
    return [
        (size, end, data[at : at + length]) if good else None
        for size, end, length, at, good in zip(*values.tolist(), places[2].tolist(), sound, strict=True)
    ]


def by_the_library(one):
    try:
        flow = goflow2.FlowMessage.FromString(one)
    except DecodeError:
        return None
    return flow.bytes, flow.time_flow_end_ns, flow.src_addr


@given(st.lists(st.tuples(RECORDS, RECORDS), min_size=1, max_size=4))
def test_fields_in_any_order_are_read_as_the_library_reads_them(pairs):
    bodies = [body(packets=1, **first) + body(**second) for first, second in pairs]
    assert decode(bodies) == list(map(by_the_library, bodies))


@settings(max_examples=300)
@given(st.integers(0, 60), st.integers(0, 60), st.binary(min_size=1, max_size=12) | st.just(b"\xff" * 12))
def test_a_damaged_record_is_never_misread_and_spares_its_neighbours(at, lost, junk):
    good = body(**ENDS, bytes=2**64 - 1, time_flow_end_ns=2**60, ratio=1, share=1)
    damaged = good[:at] + junk + good[at + lost :]
    before, found, after, last = decode([good, damaged, good, damaged])
    assert before == after == by_the_library(good)
    assert found == last
    assert found in (None, by_the_library(damaged))


def test_json_and_protobuf_give_the_same_flows(read, poll, tmp_path):
    traffic = Traffic(minutes=1, hosts=60, flows_per_minute=200, attack_count=1)
    expected = read(goflow2.write(traffic, tmp_path / "json", False).read_bytes()).flows
    values = list(goflow2.binary_messages(goflow2.write(traffic, tmp_path / "binary", True)))

    assert len(expected) == len(values) > 200
    assert poll(values).flows.drop("row", "index").equals(expected)
    for content in (b"".join(values), gzip.compress(b"\n".join(values) + b"\n")):
        result = read(content, block=9001)
        assert result.flows.equals(expected)
        assert (list(result.tally.bindings), result.tally.dropped) == (["goflow2-protobuf"], {})


def test_a_length_that_looks_like_json_or_text(read, poll):
    values = [message(size, as_path=[1] * size) for size in range(1, 140)]
    assert {*b"{[#"} <= {value[0] for value in values}
    assert poll(values).flows["bytes"].to_list() == list(range(1, 140))
    assert read(next(value for value in values if value.startswith(b"{"))).tally.flows == 1


def test_bad_records_are_rejected_alone(poll):
    crowded = message(mpls_ip=[b"1"] * MOST_FIELDS)
    odd_address = goflow2.prefixed(body(**ENDS) + b"\x32\x03abc")
    several = message(2) + goflow2.prefixed(b"\x0f\x00") + message(3) + message(4)[:-1]
    values = [message(1), several, b'{"src_ip": "::1", "dst_ip": "::2", "bytes": 5}', crowded, odd_address]
    parsed = poll([*values, message(dst_port=70_000, proto=6), message(6)])
    assert parsed.flows.select("row", "index", "bytes").rows() == [
        (0, 0, 1),
        (1, 0, 2),
        (1, 2, 3),
        (2, 0, 5),
        (6, 0, 6),
    ]
    assert parsed.dropped.select("row", "index", "reason").rows() == [
        *[(1, 1, "broken protobuf"), (1, 3, "broken protobuf"), (3, 0, "broken protobuf")],
        *[(4, 0, "no src_ip"), (5, 0, "bad dst_port")],
    ]


@given(
    st.lists(
        st.builds(lambda cut, junk: message()[:cut] + junk, st.integers(0, 40), st.binary(max_size=9)),
        max_size=5,
    )
)
def test_every_damaged_message_is_accounted_for(poll, values):
    parsed = poll(values)
    assert {*parsed.flows["row"], *parsed.dropped["row"]} == set(range(len(values)))


def test_a_file_that_is_cut_short_loses_only_its_last_record(read):
    result = read(message(1) + message(2)[:-3])
    assert (result["bytes"], result.tally.lines) == ([1], [(2, "broken protobuf")])


def test_a_length_past_the_limit_is_refused(read):
    with pytest.raises(FlowprismError, match="record 2 has no length, or one over the limit"):
        read(message() + goflow2.prefixed(bytes(2 << 20)))


def test_a_field_can_name_the_site(poll):
    values = [message(sampler_address="10.9.9.9", in_if=7), message()]
    assert poll(values, site_field="sampler_address").flows["site"].to_list() == ["10.9.9.9", "default"]
    assert poll(values, site_field="in_if").flows["site"].to_list() == ["7", "0"]
    assert poll(values, site_field="src_addr").flows["site"].to_list() == ["10.0.0.1"] * 2
    assert poll(values, columns={"src_ip": "in_if"}).dropped["reason"].to_list() == ["bad src_ip"] * 2


def test_a_message_may_leave_out_the_length(poll):
    assert poll([body(**ENDS, bytes=7), message(8)]).flows["bytes"].to_list() == [7, 8]

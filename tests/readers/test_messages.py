import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowprism.stream.readers import messages
from flowprism.stream.readers.collectors import GOFLOW2, NFDUMP_JSON, PMACCT, SURICATA
from flowprism.stream.readers.layouts import FLOWPRISM, NETFLOW, ZEEK


def record(size=1, **more):
    return json.dumps({"src_ip": "10.0.0.1", "dst_ip": "10.0.0.2", "bytes": size, **more}).encode()


def test_message_shapes(poll):
    indented = json.dumps(json.loads(record(6)), indent=2).encode()
    parsed = poll(
        [record(1), record(2) + b"\n\n" + record(3) + b"\n", b"[%s,7,%s]" % (record(4), record(5)), indented]
    )
    assert parsed.flows.select("row", "index", "bytes").rows() == [
        (0, 0, 1), (1, 0, 2), (1, 1, 3), (2, 0, 4), (2, 2, 5), (3, 0, 6),
    ]  # fmt: skip
    assert parsed.dropped.select("row", "index").rows() == [(2, 1)]


BAD = [
    (None, "empty message"),
    (b" ", "empty message"),
    (b"[]", "empty message"),
    (b"null", "not JSON or a known layout"),
    (record()[:-5], "not a JSON object"),
    (b"\x08\xff\x00\xff", "broken protobuf"),
    (b"[" * 2000, "not a JSON object"),
    (record(note="x" * 5000), "message too large"),
    (record("many"), "bad bytes"),
    (record([1]), "bad bytes"),
    (record(-1), "bad bytes"),
    (record(src_ip=7), "bad src_ip"),
    (record(start="01/02/2026 10:00"), "bad or ambiguous start"),
    (b'{"hello": 1}', "unknown layout"),
]


@pytest.mark.parametrize(("value", "reason"), BAD, ids=[reason for _, reason in BAD])
@pytest.mark.parametrize("place", [0, 2])
def test_a_bad_message_is_rejected_alone(poll, monkeypatch, value, reason, place):
    monkeypatch.setattr(messages, "LARGEST_MESSAGE", 4000)
    values = [record(1), record(2)]
    values.insert(place, value)
    parsed = poll(values)
    assert parsed.flows["bytes"].to_list() == [1, 2]
    assert parsed.dropped.select("row", "reason", "rejected").rows() == [(place, reason, True)]


def test_no_messages(poll):
    parsed = poll([])
    assert (len(parsed.flows), len(parsed.dropped)) == (0, 0)


def test_one_message_does_not_set_the_date_order_of_others(poll):
    parsed = poll([record(start="13/02/2026 10:00"), record(start="01/02/2026 10:00")])
    assert parsed.dropped["row"].to_list() == [1]


def test_text_messages_keep_their_places_and_their_headers(poll):
    values = [
        b"dst_ip;src_ip;bytes\r\n::1;::2;1\r\n::1;x;2\r\n::1;::2;3",
        b"::1;::2;4",
        record(5),
        AWS.encode(),
    ]
    parsed = poll([*values, b"src_ip,dst_ip\n"])
    assert parsed.flows.select("row", "index", "bytes").rows() == [
        (0, 0, 1),
        (0, 2, 3),
        (2, 0, 5),
        (3, 0, 900),
    ]
    assert parsed.dropped.select("row", "index", "reason", "rejected").rows() == [
        (0, 1, "bad src_ip", True),
        (1, 0, "not JSON or a known layout", True),
        (4, 0, "no records", False),
    ]


def test_a_line_without_a_header_can_name_its_site(poll):
    assert poll([AWS.encode()], site_field="account-id").flows["site"].to_list() == ["111122223333"]


def test_json_that_is_nested_too_deeply_is_rejected_alone(poll):
    values = [
        record()[:-1] + b', "a": %s%s}' % (b"[" * depth, b"]" * depth) for depth in (500, 1100, 100_000)
    ]
    assert poll(values).dropped["row"].to_list() == [1, 2]


def test_sites(poll):
    assert poll([record(pop="ams"), record(), None], site_field="pop").flows["site"].to_list() == [
        "ams",
        "default",
    ]


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 2**65)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8)
    | st.sampled_from(["::1", "tcp", "arp", "2026-01-14T13:05:00Z", "01/02/2026", "1e400", 6, 1768395900.5]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner),
    max_leaves=2,
)


def records_of(layout, fixed):
    keys = sorted({key for names in layout.columns.values() for key in names.split("|")})
    changes = st.dictionaries(st.sampled_from(keys), VALUES, max_size=4)
    return changes.map(lambda changed: json.dumps(fixed | changed).encode())


def event(kind, inner):
    ends = {"src_ip": "::1", "dest_ip": "::2"}
    return json.dumps(
        {"event_type": kind, "flow_id": 1, **ends, **dict.fromkeys(SURICATA.nested, inner)}
    ).encode()


INNER = ["start", "end", "pkts", "pkts_toserver", "bytes_toserver", "tcp_flags"]
AWS = "2 111122223333 eni-0a1b 10.0.0.1 10.0.0.2 5000 443 6 7 900 1768395900 1768395902 ACCEPT OK"
LINES = [AWS, AWS[:60], "src_ip,dst_ip,start", "::1,::2,46036.5", '::1,"::2', '",01/02/2026', "#close", "::1"]
OWN = records_of(FLOWPRISM, {"src_ip": "::1", "dst_ip": "::2"})
ANY = st.one_of(
    OWN,
    records_of(GOFLOW2, {"src_addr": "::1", "dst_addr": "::2", "time_received_ns": 10**18}),
    records_of(ZEEK, {"id.orig_h": "::1", "id.resp_h": "::2", "history": "S"}),
    records_of(NETFLOW, {"IPV4_SRC_ADDR": "10.0.0.1", "IPV4_DST_ADDR": "10.0.0.2"}),
    records_of(PMACCT, {"ip_src": "::1", "ip_dst": "::2", "packets": 1}),
    records_of(NFDUMP_JSON, {"src6_addr": "::1", "dst6_addr": "::2"}),
    st.builds(
        event,
        st.sampled_from(["flow", "netflow", "dns", 7]),
        st.dictionaries(st.sampled_from(INNER), VALUES, max_size=3) | VALUES,
    ),
    st.lists(st.sampled_from(LINES) | st.text(max_size=9), max_size=4).map(
        lambda lines: "\n".join(lines).encode()
    ),
    st.none() | st.binary(max_size=9),
)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(ANY, max_size=8))
def test_every_message_is_accounted_for(poll, values):
    parsed = poll(values)
    places = [
        place for part in (parsed.flows, parsed.dropped) for place in part.select("row", "index").rows()
    ]
    assert len(places) == len(set(places))
    assert {row for row, _ in places} == set(range(len(values)))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(ANY, min_size=2, max_size=5))
def test_poll_boundaries_change_no_flow(poll, values):
    alone = [flow for value in values for flow in poll([value]).flows.drop("row").rows()]
    assert poll(values).flows.drop("row").rows() == alone

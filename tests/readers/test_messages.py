import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowprism.stream.readers import messages
from flowprism.stream.readers.convert import Converter
from flowprism.stream.readers.layouts import FLOWPRISM, GOFLOW2, NETFLOW, ZEEK
from flowprism.stream.readers.messages import read_messages
from flowprism.stream.settings import Reading


def record(size=1, **more):
    return json.dumps({"src_ip": "10.0.0.1", "dst_ip": "10.0.0.2", "bytes": size, **more}).encode()


def poll(values, **settings):
    return read_messages(values, Converter(Reading(**settings)))


def test_message_shapes():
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
    (b"null", "not a JSON object"),
    (record()[:-5], "not a JSON object"),
    (b"\x08\xff\x00", "not a JSON object"),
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
def test_a_bad_message_is_rejected_alone(monkeypatch, value, reason, place):
    monkeypatch.setattr(messages, "LARGEST_MESSAGE", 4000)
    values = [record(1), record(2)]
    values.insert(place, value)
    parsed = poll(values)
    assert parsed.flows["bytes"].to_list() == [1, 2]
    assert parsed.dropped.select("row", "reason", "rejected").rows() == [(place, reason, True)]


def test_no_messages():
    parsed = poll([])
    assert (len(parsed.flows), len(parsed.dropped)) == (0, 0)


def test_one_message_does_not_set_the_date_order_of_others():
    parsed = poll([record(start="13/02/2026 10:00"), record(start="01/02/2026 10:00")])
    assert parsed.dropped["row"].to_list() == [1]


def test_sites():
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


OWN = records_of(FLOWPRISM, {"src_ip": "::1", "dst_ip": "::2"})
ANY = st.one_of(
    OWN,
    records_of(GOFLOW2, {"src_addr": "::1", "dst_addr": "::2", "time_received_ns": 10**18}),
    records_of(ZEEK, {"id.orig_h": "::1", "id.resp_h": "::2", "history": "S"}),
    records_of(NETFLOW, {"IPV4_SRC_ADDR": "10.0.0.1", "IPV4_DST_ADDR": "10.0.0.2"}),
    st.none() | st.binary(max_size=9),
)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(ANY, max_size=8))
def test_every_message_is_accounted_for(values):
    parsed = poll(values)
    places = [
        place for part in (parsed.flows, parsed.dropped) for place in part.select("row", "index").rows()
    ]
    assert len(places) == len(set(places))
    assert {row for row, _ in places} == set(range(len(values)))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(OWN | st.just(b"{"), min_size=2, max_size=5))
def test_poll_boundaries_change_no_flow(values):
    alone = [flow for value in values for flow in poll([value]).flows.drop("row").rows()]
    assert poll(values).flows.drop("row").rows() == alone

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowprism.stream.errors import FlowprismError
from flowprism.stream.readers import json_lines

ENDS = {"src_ip": "10.0.0.1", "dst_ip": "10.0.0.2"}
BLOCKS = pytest.mark.parametrize("block", [1500, 1 << 20])


@BLOCKS
def test_keys_that_first_appear_late(read, block):
    late = [{**ENDS, "ts": 5, "dport": 53, "proto": "udp"}, {"src": "::1", "dst": "::2", "dst_port": 22}]
    result = read([{**ENDS, "dst_port": 80}] * 50 + late, block=block)
    assert result["dst_port"][-3:] == [80, 53, 22]
    assert (result["start"][-2], result["protocol"][-2], result["src_ip"][-1]) == (5_000_000, 17, "::1")


@BLOCKS
def test_zeeks_history_goes_before_its_state_in_each_record(read, block):
    conn = {"id.orig_h": "::1", "id.resp_h": "::2", "conn_state": "S0"}
    assert read([conn] * 50 + [{**conn, "history": "Sr"}, conn], block=block)["tcp_flags"][-3:] == [2, 6, 2]


def test_one_records_spelling_does_not_hide_the_others(read):
    assert read([{**ENDS, "Bytes": 1}, {**ENDS, "bytes": 2}])["bytes"] == [1, 2]


@BLOCKS
def test_a_mapped_key_must_be_in_some_record(read, block):
    records = [ENDS] * 50 + [{**ENDS, "size": 9}]
    assert read(records, block=block, columns={"bytes": "size"})["bytes"][-2:] == [None, 9]
    with pytest.raises(FlowprismError, match="no column 'sise' for bytes"):
        read(records, block=block, columns={"bytes": "sise"})


def test_mixed_layouts_keep_their_order(read):
    other = {"src_addr": "::1", "dst_addr": "::2", "time_received_ns": 10**18}
    result = read([{**(other if size % 2 else ENDS), "bytes": size} for size in range(6)] + [{"a": 1}])
    assert (result["bytes"], result.tally.lines) == (list(range(6)), [(7, "unknown layout")])


def test_good_records_after_many_shapes_of_junk(read):
    assert read([{f"key{number}": 1} for number in range(250)] + [ENDS]).tally.flows == 1


def test_a_broken_line_sends_only_its_neighbours_through_python(read, monkeypatch):
    loaded, load = [], json_lines._load
    monkeypatch.setattr(json_lines, "_load", lambda line: loaded.append(line) or load(line))
    monkeypatch.setattr(json_lines, "_PIECE", 2000)
    lines = [json.dumps({**ENDS, "bytes": size}) for size in range(2000)]
    result = read("\n".join([*lines[:900], '{"src_ip": "10.', *lines[900:]]))
    assert (result["bytes"], result.tally.lines) == (list(range(2000)), [(901, "not a JSON object")])
    assert len(loaded) < 100


@pytest.mark.parametrize(("indent", "line"), [(None, 1), (1, 7)])
def test_a_bad_element_of_an_array_is_dropped_alone(read, indent, line):
    result = read(json.dumps([{**ENDS, "bytes": size} for size in (1, "x", 3)], indent=indent))
    assert (result["bytes"], result.tally.lines) == ([1, 3], [(line, "bad bytes")])


def test_a_truncated_array_is_refused_with_its_line(read):
    with pytest.raises(FlowprismError, match="starts on line 6"):
        read(json.dumps([ENDS, ENDS], indent=1)[:-9])


@pytest.mark.parametrize("block", [40, 1 << 20])
@pytest.mark.parametrize("stray", ['"', "{", "}", "x"])
def test_a_stray_mark_in_an_array_is_refused_and_hides_no_record(read, block, stray):
    lines = json.dumps([ENDS] * 4, indent=1).split("\n")
    lines[6] = stray + lines[6]
    lines[10] = stray + lines[10]

    with pytest.raises(FlowprismError, match=r"starts on line [67] is broken"):
        read("\n".join(lines), block=block)


@pytest.mark.parametrize("block", [7, 1 << 20])
def test_an_arrays_strings_may_hold_anything_and_its_other_values_are_rejected(read, block):
    records = [
        {**ENDS, "note": '}"{\\', "bytes": 1},
        None,
        "a, {b}",
        {**ENDS, "inner": {"a": {}}, "bytes": 2},
    ]

    result = read("[" + ",\n".join(map(json.dumps, records)) + "]", block=block)

    assert (result["bytes"], [line for line, _ in result.tally.lines]) == ([1, 2], [2, 3])


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    ("above", "below"), [('Monday, 19" rack [old]\r\n\n', ""), ("\n```json\n", "\n```\n")]
)
def test_an_array_under_a_title_or_in_a_fence(read, indent, above, below):
    result = read(
        above + json.dumps([{**ENDS, "bytes": size} for size in ("x", 2, 3)], indent=indent) + below
    )

    assert (result["bytes"], result.tally.lines) == ([2, 3], [(4 if indent else 3, "bad bytes")])


def test_lines_that_end_in_a_carriage_return(read):
    assert read("".join(json.dumps({**ENDS, "bytes": size}) + "\r" for size in (1, 2)))["bytes"] == [1, 2]


def test_lines_after_a_log_message(read):
    result = read(f"\ufeff[INFO] started\r\n\r\n{json.dumps({**ENDS, 'rate': float('nan')})}\r\n")
    assert (result.tally.flows, result.tally.lines) == (1, [(1, "not a JSON object")])


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.lists(st.integers(0, 2**64 - 1), min_size=1, max_size=6), st.text(), st.sampled_from([None, 2]))
def test_lines_and_arrays_give_the_same_flows(read, sizes, note, indent):
    records = [{**ENDS, "note": [note], "bytes": size} for size in sizes]
    result = read(json.dumps(records, indent=indent, ensure_ascii=False))
    assert result["bytes"] == sizes
    assert result.same_as(read(records, block=100))


def test_a_clean_block_is_parsed_once(read, monkeypatch):
    passes, in_bulk = [], json_lines._in_bulk
    monkeypatch.setattr(
        json_lines, "_in_bulk", lambda lines, types: passes.append(len(lines.rows)) or in_bulk(lines, types)
    )
    assert read([{**ENDS, "start": 1.5, "dst_port": 80}] * 100).tally.flows == 100
    assert passes == [100]

"""Holds each compiled loop to its plain twin."""

import json

import numpy as np
import orjson
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import windows

from flowprism.stream import compiled
from flowprism.stream.addresses import pack
from flowprism.stream.compiled import jit, json_keys, tables, text
from flowprism.stream.demo.traffic import Traffic
from flowprism.stream.readers.cells import addresses
from flowprism.stream.readers.files import read_files
from flowprism.stream.readers.json_lines import Lines
from flowprism.stream.readers.tally import Tally
from flowprism.stream.settings import Reading, Windowing
from flowprism.stream.windows.grouping import group, load_loops
from flowprism.stream.windows.panes import END_OF_TIME
from flowprism.stream.windows.stage import Windows

WANTED = {("count",): pl.UInt64, ("time",): pl.Float64, ("a_rather_long_name",): pl.String}
WANTED |= {("flow", "count"): pl.UInt64}

anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(-(2.0**99), 2.0**99, width=32)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["count", "x", ""]), inner),
    max_leaves=6,
)
counts = st.integers(0, 10**19 - 1) | st.none()
times = st.floats(1, 2e9) | st.floats(-1e4, 1e4).map(lambda x: round(x, 6)) | st.integers(0, 2**62)
names = st.text("abc .:,{}[]019", max_size=20) | st.integers(0, 10**18) | st.none()
records = st.fixed_dictionaries(
    {},
    optional={
        "count": counts,
        "time": times,
        "a_rather_long_name": names,
        "flow": st.fixed_dictionaries({}, optional={"count": counts, "time": anything}),
        **dict.fromkeys(("counts", "a_rather_long_nama", "other"), anything),
    },
).flatmap(lambda record: st.permutations(list(record.items())).map(dict))


def both_ways(work):
    results = []
    for wanted in (False, True):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(compiled, "wanted", lambda wanted=wanted: wanted)
            results.append(work())
    return results


def scanned(block):
    return json_keys.read(block, Lines.of(block).ends, WANTED)


def assert_as_orjson_reads(block, columns):
    parsed = [orjson.loads(line) for line in block.removesuffix(b"\n").split(b"\n")]
    count, time, name, inner = (column.to_list() for column in columns)
    assert count == [record.get("count") for record in parsed]
    expected = np.array([record.get("time") for record in parsed], float)
    np.testing.assert_allclose(np.array(time, float), expected, rtol=3e-16)
    assert name == [None if (value := r.get("a_rather_long_name")) is None else str(value) for r in parsed]
    assert inner == [(record.get("flow") or {}).get("count") for record in parsed]


def as_block(rows, spaces, ending):
    lines = (
        json.dumps(row, ensure_ascii=False, separators=(f",{spaces}", f"{spaces}:{spaces}")) for row in rows
    )
    return (" " * 8 + ending.join(lines) + ending).encode()


@given(
    st.lists(records, min_size=1, max_size=6),
    st.sampled_from(["", " ", "\t "]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_sound_lines_are_read_as_orjson_reads_them(rows, spaces, ending):
    block = as_block(rows, spaces, ending)

    assert_as_orjson_reads(block, scanned(block))
    assert_as_orjson_reads(block.rstrip(), scanned(block.rstrip()))


@settings(max_examples=100)
@given(st.lists(records, min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_damaged_lines_are_left_to_polars_unless_they_are_still_sound(rows, random):
    whole = as_block(rows, "", "\n").decode().encode("ascii", "replace")
    for _ in range(20):
        at = random.randrange(len(whole))
        block = whole[:at] + bytes(random.choices(b'{}[]",:\\.e-+0un\n\0 ', k=random.randrange(3)))
        block += whole[at + random.randrange(3) :] * (random.random() < 0.9)

        if columns := scanned(block):
            assert_as_orjson_reads(block, columns)


@pytest.mark.parametrize(
    "line",
    [
        *('{"count":1,"count":2}', '{"count":-1}', '{"count":1.5}', '{"count":"1"}', '{"count":01}'),
        *('{"count":18446744073709551616}', '{"flow":[1,2]}', '{"a_rather_long_name":"\\u0041"}'),
        *('{"c\\u006funt":1}', '{"other":NaN}', '[{"count":1}]', '{"count":1}{"count":1}', '{"count":1,}'),
        '{"other":' + "[" * 40 + "]" * 40 + "}",
    ],
)
def test_what_is_unusual_is_left_to_polars(line):
    assert scanned(line.encode()) is None


@given(st.binary(max_size=300).map(lambda data: data.replace(b"\0", b"\n\n")))
def test_lines_end_in_the_same_places(block):
    plain, quick = both_ways(lambda: Lines.of(block).ends.tolist())

    assert plain == quick


@given(
    st.lists(
        st.none()
        | st.ip_addresses().flatmap(lambda address: st.sampled_from([str(address), address.exploded.upper()]))
        | st.lists(st.sampled_from(["", "0", "1", "010", "255", "256", "ffff", "12345"]), max_size=9).flatmap(
            lambda parts: st.sampled_from([".".join(parts), ":".join(parts)])
        ),
        max_size=30,
    )
)
def test_addresses_are_the_same(cells):
    column = pl.Series(cells, dtype=pl.String)

    plain, quick = both_ways(lambda: [half.to_list() for half in addresses(column)])

    assert plain == quick
    usual = [bool(cell and pack(cell)) for cell in cells]
    assert text.addresses(column)[2].tolist() == usual


@given(
    st.lists(
        st.tuples(*[st.sampled_from([0, 1, 2**32, 2**63]) | st.integers(0, 2**64 - 1)] * 2), max_size=200
    )
)
def test_groups_are_the_same(rows):
    plain, quick = both_ways(lambda: group(*np.array(rows, np.uint64).reshape(-1, 2).T))

    assert (plain.of_row.tolist(), plain.first.tolist()) == (quick.of_row.tolist(), quick.first.tolist())


@pytest.mark.parametrize("step", [60, 20])
def test_a_file_gives_the_same_windows_to_the_last_bit(tmp_path, step):
    path = str(Traffic(5, minutes=8, hosts=200, flows_per_minute=500).write(tmp_path / "flows"))

    def work():
        return windows(pl.concat(read_files([path], Reading(), Tally())), Windowing(step=step))

    for plain, quick in zip(*both_ways(work), strict=True):
        for name in ("addresses", "features", "row_starts", "columns"):
            np.testing.assert_array_equal(getattr(plain, name), getattr(quick, name))


def test_no_loop_is_left_to_load_when_a_window_closes(monkeypatch):
    monkeypatch.setattr(compiled, "wanted", lambda: True)
    for name, loop in vars(tables).items():
        if hasattr(loop, "py_func"):
            monkeypatch.setattr(tables, name, jit.loop(loop.py_func))
    load_loops.cache_clear()
    stage = Windows("site", Windowing())

    def loaded():
        return [len(loop.signatures) for loop in vars(tables).values() if hasattr(loop, "py_func")]

    for flows in Traffic(5, minutes=3, hosts=200, flows_per_minute=500):
        stage.add(flows)
    before = loaded()

    assert list(stage.advance(END_OF_TIME))
    assert loaded() == before == [1] * len(before)


def test_other_peoples_json_is_read_the_same(real_data):
    for path in real_data.parent.glob("formats/*/*.json*"):
        if path.parent.name != "gnmic":
            plain, quick = both_ways(lambda path=path: pl.concat(read_files([str(path)], Reading(), Tally())))

            assert plain.equals(quick), path.name

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

quick = settings(derandomize=True, deadline=None, max_examples=25, database=None)


@quick
@given(
    st.lists(st.integers(0, 2**64 - 1), min_size=1),
    st.sampled_from(["{}", "{:,}", "{:_}", " {} ", "{:#x}", "{}.0"]),
)
def test_counters_are_exact_in_any_spelling(column, numbers, spelling):
    assert column("bytes", [spelling.format(number) for number in numbers]).values == numbers


@quick
@given(
    st.sampled_from(["start", "duration", "bytes", "dst_port", "protocol", "tcp_flags", "label"]),
    st.lists(st.text("0123456789\u0663\u00b2.,:+-eExTZ_ a%", max_size=24), min_size=1, max_size=20),
)
def test_any_cell_is_read_or_reported(column, field, cells):
    found = column(field, cells, date_order="day-first", units={"start": "s"})
    assert len(found.values) + len(found.bad) == len(cells)


@pytest.mark.parametrize(
    ("cell", "separator", "value"),
    [
        ("1.68E+07", ",", 16_800_000),
        ("1.234", ";", 1234),
        ("2.000", ",", 2),
        ("2.000", ";", 2000),
        ("n/a", ",", None),
    ],
)
def test_spreadsheet_counters(column, cell, separator, value):
    assert column("bytes", [cell], separator).values == [value]


def test_bad_counters(column):
    cells = ["-1", "1.5", str(2**64), "Infinity", "12 kB", "1e999999999", "0x" + "f" * 100_000]
    assert column("bytes", cells).bad == cells


def test_a_fraction_in_json_is_not_grouped_thousands(read):
    result = read([{"src_ip": "::1", "dst_ip": "::2", "bytes": size} for size in (1.234, 2.0, 2**64 - 1)])
    assert result["bytes"] == [2, 2**64 - 1]
    assert result.tally.lines == [(1, "bad bytes")]


def test_decimal_commas(column):
    assert column("duration", ["1,5", "1.234,5"], ";").values == [1.5, 1234.5]


def test_protocols(column):
    found = column("protocol", ["6", "TCP", "tcp.", "IPv6-ICMP", "OSPFIGP", "3pc", "17.0", "1.7E+01", "256"])
    assert (found.values, found.bad) == ([6, 6, 6, 58, 89, 255, 17, 17], ["256"])


def test_icmp_codes_are_not_ports(read):
    rows = ["icmp,0x0303", "1,8.0", "58,99999", "udp,53", "tcp,99999"]
    result = read("src_ip,dst_ip,protocol,dst_port\n" + "".join(f"::1,::2,{row}\n" for row in rows))
    assert result["dst_port"] == [None, None, None, 53]
    assert result.tally.lines == [(6, "bad dst_port")]

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowprism.stream.errors import FlowprismError

T = 1_768_395_900_000_000  # 2026-01-14 13:05:00 UTC
SPELLINGS = [
    lambda time, _: time.isoformat(),
    lambda time, _: f"{time:%Y-%m-%d %H:%M:%S.%f}",
    lambda time, _: f"{time + timedelta(hours=5.5):%Y-%m-%dT%H:%M:%S.%f}+0530",
    lambda time, _: f"{time:%d.%m.%Y %H:%M:%S,%f}",
    lambda time, _: f"{time:%d.%m.%Y %H:%M:%S.%f}",
    lambda time, _: f"{time:%d %b %Y %I:%M:%S.%f %p}",
    lambda _, micros: f"{micros // 10**6}.{micros % 10**6:06}",
    lambda _, micros: f"{micros}",
    lambda _, micros: f"{micros}999",
]


def micros(*parts):
    return int(datetime(*parts, tzinfo=UTC).timestamp()) * 10**6


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.tuples(st.integers(2 * 10**14, 4 * 10**15), st.sampled_from(SPELLINGS)), min_size=1))
def test_times_are_exact_in_any_mix_of_spellings(column, times):
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    cells = [spell(epoch + timedelta(microseconds=time), time) for time, spell in times]
    assert column("start", cells).values == [time for time, _ in times]


@pytest.mark.parametrize(
    "cell",
    ["1768395900000", "1/14/26 1:05 PM", "14/01/2026 13:05", "2026-01-14 14:05 UTC+01:00", "1.7683959E+09"],
)
def test_spellings(column, cell):
    assert column("start", [cell]).values == [T]


def test_bad_times(column):
    cells = ["1.7684E+09", "2026-02-30 10:00", "2026-01-14 13:05 CST", "9999-01-01", "soon", "1:1 " * 9999]
    assert column("start", cells).bad == cells


def test_an_exponent_is_judged_by_its_own_cell(column):
    assert column("start", ["0", "1e-6"]).values == [0, 1]


def test_daylight_saving(column):
    cells = ["2026-07-01 12:00:00", "2026-03-29 02:30:00", "2026-10-25 02:30:00", "2026-07-01T12:00:00Z"]
    expected = [micros(2026, 7, 1, 10), micros(2026, 3, 29, 1, 30), micros(2026, 10, 25, 0, 30)]
    expected.append(micros(2026, 7, 1, 12))
    for order in (1, -1):  # the first cell decides which of them are read in bulk
        assert column("start", cells[::order], timezone="Europe/Prague").values == expected[::order]


def test_the_order_of_day_and_month_is_shown_or_asked_for(column):
    with pytest.raises(FlowprismError, match=r"01/02/2026.*--date-order"):
        column("start", ["01/02/2026 10:00"])
    assert column("start", ["01/02/2026 10:00"], date_order="month-first").values == [micros(2026, 1, 2, 10)]
    assert column("start", ["01/02/2026 10:00", "13/02/2026 10:00"]).values[0] == micros(2026, 2, 1, 10)


def test_spreadsheet_day_numbers_are_not_taken_for_1970(column):
    with pytest.raises(FlowprismError, match=r"46036\.5.*count of days"):
        column("start", ["46036.5"])
    assert column("start", ["46036.5"], units={"start": "s"}).values == [46_036_500_000]

import io
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from flowprism.stream.errors import FlowprismError

T = 1_774_747_800_000_000  # 2026-03-29 01:30 UTC


def parquet(**columns):
    count = len(next(iter(columns.values())))
    ends = {"src_ip": pa.array(["10.0.0.1"] * count).dictionary_encode(), "dst_ip": ["::2"] * count}
    content = io.BytesIO()
    pq.write_table(pa.table(ends | columns), content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (pa.array([datetime(2026, 3, 29, 1, 30, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")), T),
        (pa.array([datetime(2026, 3, 29, 2, 30)], pa.timestamp("ms")), T),  # in the daylight-saving gap
        ([date(2026, 3, 29)], T - 9_000_000_000),
        ([T // 1000], T),
        ([Decimal("1774747800.25")], T + 250_000),
        (pa.array(["2026-03-29T01:30:00Z"]).dictionary_encode(), T),
    ],
)
def test_times(read, start, expected):
    assert read(parquet(start=start), timezone="Europe/Prague")["start"] == [expected]


def test_typed_columns(read):
    result = read(
        parquet(
            duration=[timedelta(seconds=1.5), timedelta(seconds=-1), None],
            dst_port=[80.0, float("nan"), 1.5],
            protocol=pa.array([6, 6, 6], pa.int8()),
            bytes=pa.array([2**64 - 1, 0, 0], pa.uint64()),
            label=[True, False, None],
        )
    )
    assert (result["duration"], result["dst_port"]) == ([1.5, None], [80, None])
    assert (result["bytes"], result["attack"]) == ([2**64 - 1, 0], [True, False])
    assert result.tally.lines == [(3, "bad dst_port")]


def test_timestamps_out_of_range_are_bad_rows(read):
    result = read(
        parquet(start=pa.array([T, 10**17, 2**63 - 1], pa.timestamp("us"))), timezone="Europe/Prague"
    )
    assert result.tally.lines == [(2, "bad start"), (3, "bad start")]


@pytest.mark.parametrize("column", [{"bytes": [[1]]}, {"src_ip": [b"\xff\0\0\1"]}, {"bytes": [timedelta(1)]}])
def test_columns_of_the_wrong_kind_are_refused(read, column):
    with pytest.raises(FlowprismError, match=f"the column '{next(iter(column))}' holds"):
        read(parquet(**column))


def test_a_truncated_file_is_refused(read):
    with pytest.raises(FlowprismError, match="cut short"):
        read(parquet(bytes=[1])[:-20])

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowprism.stream.readers import ordering
from flowprism.stream.settings import Windowing

T, MINUTE = 1_768_395_900_000_000, 60_000_000
quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def frames(ends, size):
    flows = pl.DataFrame({"start": ends, "end": ends}, {"start": pl.Int64, "end": pl.Int64})
    return flows.with_row_index().iter_slices(size)


def timed(ends, size):
    return pl.concat(ordering.with_times(frames(ends, size), Windowing(window_records=3)))["end"].to_list()


@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        ([None] * 4, [0, MINUTE // 3, 2 * MINUTE // 3, MINUTE]),
        ([None, T, None, T + 5], [T, T, T, T + 5]),
        ([T, None, None, None, None], [T] * 4 + [T + MINUTE]),
        ([0, T, 0], [T, T, T]),
        ([0, 5, 0], [0, 5, 0]),
    ],
)
def test_flows_without_a_time(ends, expected):
    assert timed(ends, 100) == expected


@quick
@given(st.lists(st.sampled_from([None, None, 0, 7, T, T + 1]), min_size=1, max_size=12), st.integers(1, 4))
def test_given_times_do_not_depend_on_blocks(ends, size):
    assert None not in timed(ends, size)
    assert timed(ends, size) == timed(ends, 100)


@quick
@given(
    st.lists(st.integers(0, 20), min_size=1, max_size=60), st.integers(1, 30), st.sampled_from([0, 20, 100])
)
def test_order_with_and_without_spilling(ends, size, in_memory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"_RUN": 10, "_BLOCK": 3, "_BATCH": 5, "_IN_MEMORY": in_memory}.items():
            patch.setattr(ordering, name, value)
        flows, whole = (pl.concat(ordering.in_order(frames(ends, each))) for each in (size, 100))
    assert flows["end"].to_list() == sorted(ends)
    assert flows.sort("index")["end"].to_list() == ends
    assert flows.equals(whole)


def test_no_flows():
    assert list(ordering.in_order(ordering.with_times([], Windowing()))) == []

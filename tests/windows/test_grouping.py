import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flowprism.stream.windows.grouping import group

values = st.sampled_from([0, 1, 2**32, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)


@given(st.lists(st.tuples(values, values), max_size=300))
def test_rows_are_numbered_as_they_first_appear(rows):
    numbers = {}
    expected = [numbers.setdefault(row, len(numbers)) for row in rows]

    groups = group(*np.array(rows, np.uint64).reshape(-1, 2).T)

    assert groups.of_row.tolist() == expected
    assert groups.first.tolist() == [rows.index(row) for row in numbers]
    assert groups.reduce(np.add, np.ones(len(rows))).tolist() == [rows.count(row) for row in numbers]

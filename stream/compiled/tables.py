"""Groups, sums and merges the rows of tables."""

import numpy as np
from numpy import int64, uint64

from .jit import Array, loop, prefetch

_AHEAD = 24  # rows


def group(keys: list[Array], factors: Array) -> tuple[Array, Array]:
    """Each row's group, and each group's first row. `factors` has a random number for each key."""
    rows = len(keys[0])
    table = np.zeros(1 << (rows + rows // 2).bit_length(), np.int32)
    of_row, first = np.empty(rows, int64), np.empty(rows, int64)
    count = _number(np.stack(keys), factors | uint64(1), table, of_row.view(uint64), first)
    return of_row, first[:count]


@loop
def _number(keys: Array, factors: Array, table: Array, of_row: Array, first: Array) -> int:
    """A group's keys move to the column of its number, where later rows find them close together."""
    rows, count, last = len(of_row), 0, uint64(len(table) - 1)
    for row in range(rows):  # first it holds each row's slot
        of_row[row] = 0
    for key in range(len(keys)):
        for row in range(rows):
            mixed = (of_row[row] + keys[key, row]) * factors[key]
            of_row[row] = (mixed ^ mixed >> uint64(32)) * uint64(0x9E37_79B9_7F4A_7C15)
    for row in range(rows):
        if row + _AHEAD < rows:
            prefetch(table.ctypes.data + uint64(4) * (of_row[row + _AHEAD] >> uint64(32) & last))
        slot = of_row[row] >> uint64(32) & last
        while True:
            found = table[slot] - 1
            if found < 0:
                found, first[count], table[slot], count = count, row, count + 1, count + 1
                for key in range(len(keys)):
                    keys[key, found] = keys[key, row]
                break
            same = True
            for key in range(len(keys)):
                same &= keys[key, uint64(found)] == keys[key, row]
            if same:
                break
            slot = (slot + uint64(1)) & last
        of_row[row] = found
    return count


@loop
def add_rows(totals: Array, owner: Array, values: Array) -> None:
    """totals[:, owner[row]] += values[:, row]. The caller sees to it that the owners are in range."""
    for measure in range(len(values)):
        for row in range(len(owner)):
            totals[measure, owner[row]] += values[measure, row]


@loop
def take_from_both(one: Array, other: Array, columns: Array, taken: Array) -> None:
    """taken[:] = hstack([one, other])[:, columns]"""
    split = one.shape[1]
    for row in range(len(taken)):
        for place in range(len(columns)):
            column = columns[place]
            taken[row, place] = (
                one[row, uint64(column)] if column < split else other[row, uint64(column - split)]
            )

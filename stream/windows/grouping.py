"""Numbers the distinct rows of integer columns, in the order in which they first appear.

That order does not depend on the values, so renaming the addresses leaves every graph exactly as it was.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Index = NDArray[np.intp]
_random = np.random.default_rng()  # the result never depends on it, and so no traffic can aim at the hash


@dataclass(frozen=True)
class Groups:
    of_row: Index  # each row's group
    first: Index  # each group's first row

    @cached_property
    def _others(self) -> Index:
        later = np.ones(len(self.of_row), bool)
        later[self.first] = False
        return np.flatnonzero(later)

    def reduce(self, combine: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """One value a group. It is fastest where most groups have a single row."""
        if len(self.first) == len(values):
            return values
        result = values[self.first]
        with np.errstate(invalid="ignore"):  # NaN stands for unknown, and spreads
            combine.at(result, self.of_row[self._others], values[self._others])
        return result

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.of_row, values, len(self.first))


def group(*columns: NDArray[Any]) -> Groups:
    """Hash rows into a table in which the earliest row wins each slot, and repeat for those that clashed."""
    rows = np.arange(len(columns[0]))
    leader = rows.copy()
    open_rows, keys = rows, [column.astype(np.uint64, copy=False) for column in columns]
    while len(open_rows):
        bits = len(open_rows).bit_length() + 1
        mixed = np.zeros(len(open_rows), np.uint64)
        for key, factor in zip(keys, _random.integers(2**64, size=len(keys), dtype=np.uint64), strict=True):
            mixed ^= mixed >> 32
            mixed += key
            mixed *= factor | 1
        slots = (mixed >> (64 - bits)).view(np.intp)
        table = np.full(1 << bits, len(slots), np.int32)
        np.minimum.at(table, slots, np.arange(len(slots), dtype=np.int32))
        winner = table[slots].astype(np.intp)
        leader[open_rows] = open_rows[winner]
        clashed = np.flatnonzero(np.logical_or.reduce([key[winner] != key for key in keys]))
        open_rows, keys = open_rows[clashed], [key[clashed] for key in keys]
    first = np.flatnonzero(leader == rows)
    rows[first] = np.arange(len(first))
    return Groups(rows[leader], first)

"""Groups rows, and sums them by group. Groups are numbered in the order in which they first appear.

That order does not depend on the values, so renaming the addresses leaves every graph exactly as it was.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import compiled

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


def sums(owner: Index, values: NDArray[np.float32], owners: int) -> NDArray[np.float64]:
    """[measures, owners] from [measures, rows]."""
    if not compiled.wanted():
        return np.stack([np.bincount(owner, measure, owners) for measure in values])
    from ..compiled import tables

    totals = np.zeros((len(values), owners))
    tables.add_rows(totals, owner.astype(np.uint32), values)
    return totals


def take_from_both(one: NDArray[Any], other: NDArray[Any], columns: Index) -> NDArray[Any]:
    """Some columns of two tables that stand side by side."""
    if not compiled.wanted():
        return np.concatenate([one, other], 1).take(columns, 1)
    from ..compiled import tables

    taken = np.empty((len(one), len(columns)), one.dtype)
    tables.take_from_both(one, other, columns, taken)
    return taken


def group(*columns: NDArray[Any]) -> Groups:
    """Hash rows into a table in which the earliest row wins each slot, and repeat for those that clashed."""
    keys = [
        column.view(np.uint64) if column.itemsize == 8 else column.astype(np.uint64) for column in columns
    ]
    if compiled.wanted():
        from ..compiled import tables

        return Groups(*tables.group(keys, _random.integers(2**64, size=len(keys), dtype=np.uint64)))
    open_rows = rows = np.arange(len(columns[0]))
    leader = rows.copy()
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


@cache
def load_loops() -> None:
    """numba loads or compiles each loop at its first call, for the types that it is given."""
    first = group(np.zeros(1, np.intp)).first
    sums(first, np.zeros((1, 1), np.float32), 1)
    take_from_both(np.zeros((1, 1)), np.zeros((1, 1)), first)


def runs(keys: Index) -> tuple[Index, Index]:
    """The distinct keys, and how often each occurs. It sorts `keys` in place."""
    keys.sort()
    is_edge = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    edges = np.flatnonzero(is_edge)
    return keys[edges[:-1]], edges[1:] - edges[:-1]


def most(owner: Index, values: NDArray[Any], owners: int) -> NDArray[Any]:
    """Each owner's largest value, and at least 0."""
    largest = np.zeros(owners, values.dtype)
    np.maximum.at(largest, owner, values)
    return largest


def divisor(bottom: NDArray[Any]) -> NDArray[Any]:
    return np.where(bottom == 0, np.inf, bottom)


def ratio(top: NDArray[Any], bottom: NDArray[Any]) -> NDArray[Any]:
    """0 where the bottom is 0; NaN stays NaN."""
    quotient: NDArray[Any] = top / divisor(bottom)
    return quotient

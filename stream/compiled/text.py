"""Finds the ends of lines, and reads addresses in their usual spellings."""

import numba
import numpy as np
import polars as pl
from numpy import int64, uint64

from ..addresses import IPV4_PREFIX
from .jit import Array, loop, step

_POINT, _COLON = b".:"
_DIGITS = np.array(
    [int(chr(byte), 16) if chr(byte) in "0123456789abcdefABCDEF" else 16 for byte in range(256)]
)
_memchr = numba.types.ExternalFunction("memchr", numba.intp(numba.intp, numba.intc, numba.intp))


def newlines(data: Array) -> Array:
    room = len(data) // 64 + 1
    while (count := _newlines(data, found := np.empty(room, int64))) > room:
        room = count
    return found[:count]


@loop
def _newlines(data: Array, found: Array) -> int:
    base, at, count = int64(data.ctypes.data), 0, 0
    while at < len(data):
        place = _memchr(base + at, np.intc(10), len(data) - at)
        if not place:
            break
        if count < len(found):
            found[count] = place - base
        at, count = place - base + 1, count + 1
    return count


def addresses(column: pl.Series) -> tuple[Array, Array, Array]:
    """The high and low halves, and which cells were read."""
    text = column.fill_null("").rechunk().to_arrow()
    _, offsets, data = text.buffers()
    edges = np.frombuffer(offsets, int64)[text.offset : text.offset + len(text) + 1]
    high, low, read = np.zeros(len(text), uint64), np.zeros(len(text), uint64), np.zeros(len(text), bool)
    _addresses(np.frombuffer(data or b"", np.uint8), edges, np.zeros(8, int64), high, low, read)
    return high, low, read


@step
def _ipv4(data: Array, start: int, stop: int) -> int:
    address = octet = digits = points = 0
    for at in range(start, stop):
        byte = data[uint64(at)]
        if 48 <= byte <= 57 and digits < 3:
            octet, digits = octet * 10 + byte - 48, digits + 1
        elif byte == _POINT and digits and octet < 256 and points < 3:
            address, octet, digits, points = address << 8 | octet, 0, 0, points + 1
        else:
            return -1
    return address << 8 | octet if points == 3 and digits and octet < 256 else -1


@step
def _ipv6(data: Array, at: int, stop: int, groups: Array) -> bool:
    count, gap = 0, -1  # the gap is `::`
    if stop - at >= 2 and data[at] == _COLON and data[at + 1] == _COLON:
        at, gap = at + 2, 0
    while at < stop:
        start, value = at, 0
        while at < stop and _DIGITS[data[at]] < 16:
            at, value = at + 1, value << 4 | _DIGITS[data[at]]
        if not 0 < at - start <= 4 or count == 8 or (at < stop and (data[at] != _COLON or at + 1 == stop)):
            return False
        groups[count], count, at = value, count + 1, at + 1
        if at < stop and data[at] == _COLON and gap < 0:
            at, gap = at + 1, count
    if (gap < 0) != (count == 8):
        return False
    for index in range(7, gap - 1 if gap >= 0 else 7, -1):
        source = index - 8 + count
        groups[index] = groups[source] if source >= gap else 0
    return True


@loop
def _addresses(data: Array, edges: Array, groups: Array, high: Array, low: Array, read: Array) -> None:
    for row in range(len(read)):
        address = _ipv4(data, edges[row], edges[row + 1])
        if address >= 0:
            low[row], read[row] = address | IPV4_PREFIX, True
        elif _ipv6(data, edges[row], edges[row + 1], groups):
            high[row] = groups[0] << 48 | groups[1] << 32 | groups[2] << 16 | groups[3]
            low[row], read[row] = groups[4] << 48 | groups[5] << 32 | groups[6] << 16 | groups[7], True

"""Protobuf's wire format, by column: each step takes one field from all the records at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..addresses import IPV4_PREFIX, Addresses
from .sources import LONGEST_LINE

Places = NDArray[np.int64]  # positions in the bytes
Numbers = NDArray[np.uint64]

VARINT, BYTES = 0, 2  # wire types
MOST_FIELDS = 500  # in a record; one with more would make all the others wait
SEPARATOR = ord("\n")  # may follow a record. As a length it would be too short for two addresses
_FIXED_SIZE = np.array([0, 8, 0, -1, -1, 4, -1, -1])  # by wire type; -1 for groups and unused types
_PADDING = 48  # what a step can read past the end, at most


def frames(data: bytes, at: int, stop: int) -> tuple[list[int], list[int], int]:
    """Where the whole records between two places start and end, and where the remainder starts."""
    starts, ends = [], []
    while at < stop:
        if data[at] == SEPARATOR:
            at += 1
            continue
        start, size = at, 0
        for shift in (0, 7, 14):
            byte = data[start] if start < stop else 0x80
            start, size = start + 1, size | (byte & 0x7F) << shift
            if byte < 0x80:
                break
        if byte >= 0x80 or not 0 < size <= LONGEST_LINE or start + size > stop:
            break
        starts.append(start)
        ends.append(at := start + size)
    return starts, ends, at


class Wire:
    def __init__(self, data: bytes) -> None:
        self.data = data
        # The eight bytes that start at each place.
        self._words: Numbers = np.ndarray((len(data) + _PADDING - 7,), "<u8", data + bytes(_PADDING), 0, (1,))

    def varints(self, at: Places) -> tuple[Numbers, Places]:
        """The values, and the places after them. After one of over ten bytes, that is past the end."""
        value, size, ended = self._eight_bytes(at)
        if not ended.all():
            long = np.flatnonzero(~ended)
            high, more, _ = self._eight_bytes(at[long] + 8)
            value[long] |= high << 56
            size[long] += np.where(more <= 2, more, len(self.data))
        return value, np.minimum(at + size, len(self.data) + 1)

    def _eight_bytes(self, at: Places) -> tuple[Numbers, Places, NDArray[np.bool_]]:
        word: NDArray[Any] = self._words[at]
        last = ~word & 0x8080_8080_8080_8080  # the bytes that would end a varint
        used = last ^ (last - 1)  # all bits up to the first of them
        word &= used
        # Close the gaps between the groups of seven bits: in pairs, in fours, then in all.
        word = word & 0x007F_007F_007F_007F | (word & 0x7F00_7F00_7F00_7F00) >> 1
        word = word & 0x0000_3FFF_0000_3FFF | (word & 0x3FFF_0000_3FFF_0000) >> 2
        word = word & 0x0FFF_FFFF | word >> 32 << 28
        return word, (np.bitwise_count(used) >> 3).astype(np.int64), last != 0

    def fields(
        self, starts: Places, ends: Places, wanted: Sequence[tuple[int, int]]
    ) -> tuple[Numbers, Places, NDArray[np.bool_]]:
        """Reads the fields that `wanted` gives by number and wire type, and steps over the others.

        Gives, as [wanted, records], each varint's value or each string's length, and where each string
        starts; then which records are sound. An absent field is 0, and of a repeated one the last counts.
        """
        tags = [number << 3 | wire_type for number, wire_type in wanted]
        slots = np.full(max(tags) + 2, len(tags))  # one further slot takes all the unwanted fields
        slots[tags] = range(len(tags))
        count = len(starts)
        values = np.zeros((len(tags) + 1) * count, np.uint64)
        places = np.zeros(len(values), np.int64)
        sound = np.zeros(count, bool)
        rows, at = np.arange(count), starts
        for _ in range(MOST_FIELDS):
            if not len(rows):
                break
            tag, at = self.varints(at)
            value, after = self.varints(at)
            cell = slots[np.minimum(tag, len(slots) - 1).view(np.int64)] * count + rows
            values[cell], places[cell] = value, after
            wire_type = (tag & 7).view(np.int64)
            fixed = _FIXED_SIZE[wire_type]
            length = np.minimum(value, len(self.data)).view(np.int64) * (wire_type == BYTES)
            at = np.where(fixed > 0, at + fixed, after + length)
            valid = (fixed >= 0) & (tag >= 8) & (tag < 1 << 32)
            if not (more := valid & (at < ends)).all():
                sound[rows[valid & (at == ends)]] = True
                rows, at, ends = rows[more], at[more], ends[more]
        shape = (len(tags) + 1, count)
        return values.reshape(shape)[:-1], places.reshape(shape)[:-1], sound

    def addresses(self, at: Places, lengths: Numbers) -> tuple[Addresses, NDArray[np.bool_]]:
        """Strings as addresses, and which of them have the length of one."""
        first, second, short = self._words[at].byteswap(), self._words[at + 8].byteswap(), lengths == 4
        halves = [np.where(short, 0, first), np.where(short, first >> 32 | IPV4_PREFIX, second)]
        return np.stack(halves, 1), short | (lengths == 16)

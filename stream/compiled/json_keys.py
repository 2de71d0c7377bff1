"""Takes chosen keys out of JSON lines in one pass. At anything unusual it gives up, and Polars decides."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy import int64, uint64

from .jit import Array, loop, step, trailing_zeros, words_of

_UNWANTED, _OBJECT, _WHOLE, _REAL, _TEXT = range(5)
_KINDS = {pl.UInt64: _WHOLE, pl.Float64: _REAL, pl.String: _TEXT}
_ABSENT, _SET, _NULL = range(3)
_DEEPEST, _REMEMBERED = 32, 256  # levels of nesting; keys of a line
_QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _PLUS, _POINT, _ZERO, _BRACE, _BRACKET = b'"\\,:-+.0{['
_LITERALS = np.array([list(word.ljust(6, b"\0")) for word in (b"null", b"true", b"false")], np.uint8)
_ESCAPES = np.isin(np.arange(256), list(b'"\\/bfnrt'))
_HEX = np.isin(np.arange(256), list(b"0123456789abcdefABCDEF"))
_EACH, _TOPS = uint64(0x0101_0101_0101_0101), uint64(0x8080_8080_8080_8080)  # of a word's bytes
_TENS = np.array([10**power for power in range(9)], uint64)
_POWERS = np.array([float(10**power) for power in range(23)])  # all exact

Path = tuple[str, ...]


def read(block: bytes, ends: Array, wanted: Mapping[Path, type[pl.DataType]]) -> list[pl.Series] | None:
    """A column for each path of keys. `ends` holds where each line ends."""
    # Slot 0 takes all that is unwanted, and slot 1 is the record.
    outer = sorted({(), *(path[:length] for path in wanted for length in range(len(path)))})
    paths: Sequence[Path] = [("",), *outer, *wanted]
    if not 8 <= len(block) < 1 << 31 or not wanted.keys().isdisjoint(outer):
        return None
    kinds = np.array([_UNWANTED, *[_OBJECT] * len(outer), *(_KINDS[dtype] for dtype in wanted.values())])
    owners = np.array([-1, -1, *(outer.index(path[:-1]) + 1 for path in paths[2:])])
    names = [b"", b"", *(path[-1].encode() for path in paths[2:])]
    keys = np.frombuffer(b"".join(names), np.uint8), np.cumsum([0, *map(len, names)]), owners, kinds
    data = np.frombuffer(block, np.uint8)
    values, states = np.empty((len(paths), len(ends)), uint64), np.zeros((len(paths), len(ends)), np.uint8)
    memory = np.zeros((_REMEMBERED + 1, 4), int64), np.zeros((_DEEPEST, 2), int64)
    if not _scan(data, words_of(data), ends, *keys, *memory, values, values.view(np.float64), states):
        return None
    first = len(outer) + 1
    return [
        _column(data, kinds[slot], values[slot], states[slot] == _SET) for slot in range(first, len(paths))
    ]


def _column(data: Array, kind: int, values: Array, known: Array) -> pl.Series:
    if not known.any():
        return pl.Series(dtype=list(_KINDS)[kind - _WHOLE]).clear(len(known))
    valid = None if known.all() else pa.py_buffer(np.packbits(known, bitorder="little"))
    if kind != _TEXT:
        dtype, buffers = pa.uint64() if kind == _WHOLE else pa.float64(), [values.copy()]
    else:
        offsets = np.zeros(len(values) + 1, int64)
        np.cumsum(values.view(int64) * known & 0xFFFF_FFFF, out=offsets[1:])
        text = np.empty(offsets[-1] + 16, np.uint8)
        _copy(data, words_of(data), values.view(int64), offsets, text, words_of(text))
        dtype, buffers = pa.large_string(), [offsets, text]
    return pl.Series(pa.Array.from_buffers(dtype, len(values), [valid, *map(pa.py_buffer, buffers)]))


@loop
def _copy(data: Array, words: Array, spans: Array, offsets: Array, text: Array, text_words: Array) -> None:
    for row in range(len(spans)):
        start, to, size = spans[row] >> 32, offsets[row], offsets[row + 1] - offsets[row]
        if 0 < size <= 16 and start + 8 < len(words):  # what is too much, the next one overwrites
            text_words[uint64(to)], text_words[uint64(to + 8)] = (
                words[uint64(start)],
                words[uint64(start + 8)],
            )
        else:
            for at in range(size):
                text[uint64(to + at)] = data[uint64(start + at)]


@step
def _byte(data: Array, at: int) -> Any:
    return int64(data[uint64(at)]) if at < len(data) else 0


@step
def _word(words: Array, at: int) -> uint64:
    """Eight bytes, with zeros past the end."""
    if at < len(words):
        return uint64(words[uint64(at)])
    past = at + 1 - len(words)
    return uint64(words[len(words) - 1] >> uint64(8 * past) if past < 8 else uint64(0))


@step
def _below(word: uint64, limit: int) -> uint64:
    """The top bit of the first byte that is below the limit, and perhaps of later ones."""
    return (word - _EACH * uint64(limit)) & ~word & _TOPS


@step
def _past_spaces(data: Array, at: int) -> int:
    while True:
        byte = _byte(data, at)
        if byte > 32 or not (byte == 32 or byte == 9 or byte == 13):
            return at
        at += 1


@step
def _past_string(data: Array, words: Array, at: int, plain: bool) -> int:
    """-1 if it is broken or, where it must be `plain`, has an escape or is not ASCII."""
    while True:
        word = _word(words, at + 1)
        marks = _below(word ^ _EACH * uint64(_QUOTE), 1) | _below(word ^ _EACH * uint64(_BACKSLASH), 1)
        marks |= _below(word, 32) | word & _TOPS
        if not marks:
            at += 8
            continue
        at += 1 + (trailing_zeros(marks) >> 3)
        byte = _byte(data, at)
        if byte == _QUOTE:
            return at + 1
        if byte < 32 or (plain and (byte == _BACKSLASH or byte > 127)):
            return -1
        if byte == _BACKSLASH:
            at += 1
            if _byte(data, at) == ord("u") and _byte(data, at + 1) | 32 != ord("d"):  # not half a pair
                for _ in range(4):
                    at += 1
                    if not _HEX[_byte(data, at)]:
                        return -1
            elif not _ESCAPES[_byte(data, at)]:
                return -1


@step
def _digits(words: Array, at: int) -> tuple[uint64, int]:
    """Their value, which is right for up to 19, and the place after them."""
    value = uint64(0)
    while True:
        word = _word(words, at) ^ _EACH * uint64(_ZERO)
        count = trailing_zeros((word + _EACH * uint64(128 - 10) | word) & _TOPS) >> 3
        if count:  # join the digits in pairs, in fours, then all
            word <<= uint64(64 - 8 * count)
            word = word * uint64(10 << 8 | 1) >> uint64(8) & uint64(0x00FF_00FF_00FF_00FF)
            word = word * uint64(100 << 16 | 1) >> uint64(16) & uint64(0x0000_FFFF_0000_FFFF)
            value = value * _TENS[count] + (word * uint64(10_000 << 32 | 1) >> uint64(32))
        at += count
        if count < 8:
            return value, at


@step
def _number(data: Array, words: Array, at: int, kind: int) -> tuple[uint64, float, int]:
    """As a whole number and as a real one, and the place after it, or -1 if it does not fit the kind."""
    start = at + (_byte(data, at) == _MINUS)
    whole, point = _digits(words, start)
    sound = point > start and (point == start + 1 or _byte(data, start) != _ZERO)
    fraction, stop, places, power = uint64(0), point, 0, 0
    if _byte(data, point) == _POINT:
        fraction, stop = _digits(words, point + 1)
        places = stop - point - 1
        sound &= places > 0
    if _byte(data, stop) | 32 == ord("e"):
        sign = _byte(data, stop + 1)
        first = stop + 1 + (sign in (_MINUS, _PLUS))
        size, stop = _digits(words, first)
        sound &= first < stop <= first + 2
        power = int(int64(size)) * (-1 if sign == _MINUS else 1)
    real = 0.0
    if kind == _REAL:
        sound &= point - start <= 19 and places <= 19 and -22 <= power - places <= 22
        if sound and (power or point - start + places <= 15):  # one rounding, so it is exact
            sound &= point - start + places <= 15
            real = float(whole) * _POWERS[places] + float(fraction)
            real = real / _POWERS[places - power] if places > power else real * _POWERS[power - places]
        elif sound:  # the last bit may differ
            real = float(whole) + float(fraction) / _POWERS[places]
    elif kind != _UNWANTED:
        sound &= start == at and stop == point and point - start <= 19
    return whole, -real if start > at else real, stop if sound else -1


@step
def _same(words: Array, at: int, earlier: int, size: int) -> bool:
    if size == 0 or at + size > len(words):
        return False
    while size > 8:
        if words[uint64(at)] != words[uint64(earlier)]:
            return False
        at, earlier, size = at + 8, earlier + 8, size - 8
    return bool((words[uint64(at)] ^ words[uint64(earlier)]) << uint64(64 - 8 * size) == 0)


@step
def _slot(data: Array, at: int, size: int, owner: int, names: Array, edges: Array, owners: Array) -> int:
    for slot in range(len(owners)):
        if owners[slot] == owner and edges[slot + 1] - edges[slot] == size:
            same = 0
            while same < size and names[edges[slot] + same] == data[at + same]:
                same += 1
            if same == size:
                return slot
    return 0


@loop
def _scan(
    data: Array,
    words: Array,
    ends: Array,
    names: Array,
    edges: Array,
    owners: Array,
    kinds: Array,
    recent: Array,  # a line's nth key, as the last line had it: its place, size, owner and slot
    nesting: Array,  # each open object's or array's slot and closing byte
    values: Array,  # [slots, lines]; for text, its place and size
    reals: Array,  # the same memory
    states: Array,
) -> bool:
    at = -1
    for row in range(len(ends)):
        at, slot, depth, member, owner, closer = _past_spaces(data, at + 1), 1, 0, 0, 0, 0
        if _byte(data, at) != _BRACE:
            return False
        while True:  # a value starts here
            byte, kind, start, state, opens = _byte(data, at), kinds[uint64(slot)], at, _SET, False
            if byte == _QUOTE:
                at = _past_string(data, words, at, slot > 0) if kind in (_TEXT, _UNWANTED) else -1
                values[uint64(slot), row] = (start + 1) << 32 | (at - start - 2)
            elif _ZERO <= byte <= _ZERO + 9 or byte == _MINUS:
                whole, real, at = _number(data, words, at, kind)
                if kind == _REAL:
                    reals[uint64(slot), row] = real
                elif kind == _WHOLE:
                    values[uint64(slot), row] = whole
                elif kind == _TEXT:
                    values[uint64(slot), row] = start << 32 | (at - start)
                elif kind == _OBJECT:
                    return False
            elif byte in (_BRACE, _BRACKET):
                if depth == _DEEPEST or (slot and (kind != _OBJECT or byte != _BRACE)):
                    return False
                nesting[depth, 0], nesting[depth, 1] = owner, closer
                depth, owner, closer, at = depth + 1, slot, byte + 2, _past_spaces(data, at + 1)
                opens = _byte(data, at) != closer
            else:
                which, state = 0 if slot or byte == ord("n") else 1 if byte == ord("t") else 2, _NULL
                while _LITERALS[which, at - start]:
                    if _byte(data, at) != _LITERALS[which, at - start]:
                        return False
                    at += 1
            if at < 0 or (slot and states[uint64(slot), row] != _ABSENT):
                return False
            states[uint64(slot), row] = state

            if not opens:
                at = _past_spaces(data, at)
                while depth and _byte(data, at) == closer:
                    depth, at = depth - 1, _past_spaces(data, at + 1)
                    owner, closer = nesting[depth, 0], nesting[depth, 1]
                if not depth:
                    break
                if _byte(data, at) != _COMMA:
                    return False
                at = _past_spaces(data, at + 1)

            slot = 0
            if closer == _BRACE + 2:
                nth, member = uint64(min(member, _REMEMBERED)), member + 1
                if recent[nth, 2] != owner or not _same(words, at, recent[nth, 0], recent[nth, 1]):
                    stop = _past_string(data, words, at, True) if _byte(data, at) == _QUOTE else -1
                    colon = _past_spaces(data, max(stop, 0))
                    if stop < 0 or _byte(data, colon) != _COLON:
                        return False
                    recent[nth, 0], recent[nth, 1], recent[nth, 2] = at, colon + 1 - at, owner
                    recent[nth, 3] = _slot(data, at + 1, stop - at - 2, owner, names, edges, owners)
                slot, at = recent[nth, 3], _past_spaces(data, at + recent[nth, 1])
        if at != ends[row]:
            return False
    return True

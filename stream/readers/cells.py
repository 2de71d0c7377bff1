"""Converts a column of cells. A fast cast takes the usual ones, and Python sees each odd value once."""

import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from math import isfinite
from unicodedata import normalize

import numpy as np
import polars as pl
from polars.datatypes import DataTypeClass

from .. import compiled
from ..addresses import IPV4_PREFIX, pack
from .codes import OTHER_PROTOCOL, PROTOCOLS

UNSET = frozenset({"", "-", "(empty)", "null", "none", "nan", "na", "n/a", "#n/a", "\\n"})
LONGEST_VALUE = 100  # characters in a number or a time; reading a far longer one could take minutes
_SPACES = re.compile(r"(?<=\d)[\s'\u2019_](?=\d{3})")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")


@dataclass(frozen=True)
class Cells:
    values: pl.Series  # null where the cell is unset or bad
    bad: pl.Series | None = None  # true where it could not be read


def mend(
    raw: pl.Series, quick: pl.Series, read: Callable[[str], object], unset: frozenset[str] = UNSET
) -> Cells:
    """Fill the gaps in `quick` by calling `read`, which raises ValueError for a bad value."""
    if quick.null_count() == raw.null_count():
        return Cells(quick)
    text = raw.cast(pl.String)
    odd = text.filter(quick.is_null()).drop_nulls().unique()
    values, bad = [], []
    for cell in odd:
        try:
            values.append(None if cell.strip().lower() in unset else read(cell.strip()))
        except (ValueError, ArithmeticError):
            values.append(None)
            bad.append(cell)
    mended = text.replace_strict(odd, pl.Series(values, dtype=quick.dtype), default=None)
    return Cells(quick.fill_null(mended), text.is_in(bad).fill_null(False) if bad else None)


def nulls(length: int, dtype: DataTypeClass) -> pl.Series:
    return pl.Series(dtype=dtype).clear(length)


def number(text: str, separator: str, whole: bool) -> Decimal:
    """A number as spreadsheets write it: with grouped thousands, a decimal comma or an exponent.

    In `1,234` and `1.234` the mark groups thousands if the number must be whole, or if it is a comma in
    a comma-separated file. `2.000` is 2 unless the file is separated by semicolons. With no separator, as in
    JSON, a single point is always the decimal point.
    """
    if len(text) > LONGEST_VALUE:
        raise ValueError(text)
    text = normalize("NFKC", text).replace("\u2212", "-")  # full-width forms, and the minus sign
    text = _SPACES.sub("", text)
    if text[:2].lower() == "0x":
        return Decimal(int(text, 16))
    if grouped := _GROUPED.fullmatch(text):
        mark = grouped[1]
        point = mark == "." and (not separator or (separator != ";" and text.endswith("000")))
        if grouped[2] or (whole and not point) or mark == separator:
            text = text.replace(mark, "")
    elif "." in text and "," in text:
        text = text.replace(min(".,", key=text.rfind), "")
    try:
        value = Decimal(text.replace(",", "."))
    except InvalidOperation:
        raise ValueError(text) from None
    if not value.is_finite() or not isfinite(value):
        raise ValueError(text)
    return value


def whole_number(text: str, separator: str, most: int) -> int:
    value = number(text, separator, whole=True)
    if not 0 <= value <= most or value != int(value):
        raise ValueError(text)
    return int(value)


def whole_numbers(
    raw: pl.Series, dtype: DataTypeClass, separator: str, named: Callable[[str], int | None] | None = None
) -> Cells:
    """Counters, ports and codes. `named` reads the cells that do not start with a digit."""
    most = int(pl.select(dtype.max()).item())  # type: ignore[attr-defined]

    def read(text: str) -> int | None:
        return named(text) if named and not text[0].isdigit() else whole_number(text, separator, most)

    quick = raw.cast(dtype, strict=False)
    if raw.dtype.is_float():
        quick = quick.set(quick != raw, None)
    elif raw.dtype == pl.String and quick.null_count() > raw.null_count():
        quick = raw.str.strip_chars().str.strip_suffix(".0").cast(dtype, strict=False)
    return mend(raw, quick, read)


def real_numbers(raw: pl.Series, separator: str, whole: bool) -> Cells:
    quick = raw.cast(pl.Float64, strict=False)
    doubtful = ~quick.is_finite()
    if whole and separator == ";":
        doubtful |= raw.str.contains(r"\.\d{3}$")
    return mend(raw, quick.set(doubtful, None), lambda text: float(number(text, separator, whole)))


def port_from_name(text: str) -> int:
    try:
        return socket.getservbyname(text.lower())
    except OSError:
        raise ValueError(text) from None


def protocol_from_name(text: str) -> int:
    if not text[:1].isalpha():
        raise ValueError(text)
    return PROTOCOLS.get(text.lower().rstrip("."), OTHER_PROTOCOL)


def protocols(raw: pl.Series, separator: str) -> Cells:
    if raw.dtype != pl.String:
        return whole_numbers(raw, pl.UInt8, separator)

    def read(text: str) -> int:
        numeric = re.fullmatch(r"[\d.,]+([eE][+-]?\d+)?|0x\w+", text)  # some names start with a digit: `3pc`
        return (
            whole_number(text, separator, 255) if numeric else protocol_from_name(text.lstrip("0123456789"))
        )

    return mend(raw, raw.cast(pl.UInt8, strict=False), read)


def addresses(raw: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The high and low halves. The low half is null where the cell is not an address."""
    if not compiled.wanted():
        return _each_address(raw)
    from ..compiled import text

    *halves, read = text.addresses(raw)
    high, low = map(pl.Series, halves)
    if len(rest := np.flatnonzero(~read)):
        odd = _each_address(raw.gather(rest))
        return high.scatter(rest, odd[0]), low.scatter(rest, odd[1])
    return high, low


def _each_address(raw: pl.Series) -> tuple[pl.Series, pl.Series]:
    encoded = raw.fill_null("").rechunk().to_arrow().dictionary_encode()
    distinct = pl.Series(encoded.dictionary)
    parts = distinct.str.split_exact(".", 4).struct.unnest()
    octets = [
        pl.nth(index).cast(pl.UInt8, strict=False).cast(pl.UInt64) * 256 ** (3 - index) for index in range(4)
    ]
    low = parts.select(pl.when(pl.nth(4).is_null()).then(sum(octets) + IPV4_PREFIX)).to_series()
    high = np.zeros(len(distinct), np.uint64)
    if low.has_nulls():
        rest = low.is_null().arg_true().to_numpy()
        packed = [pack(text) for text in distinct.gather(rest)]
        rest = rest[[address is not None for address in packed]]
        halves = np.frombuffer(b"".join(filter(None, packed)), ">u8").astype(np.uint64)
        high[rest] = halves[::2]
        low = low.scatter(rest, pl.Series(halves[1::2]))
    codes = pl.Series(encoded.indices)
    return pl.Series(high).gather(codes), low.gather(codes)

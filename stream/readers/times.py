"""Converts times, written as epoch numbers or as dates, to microseconds in UTC."""

import re
import warnings
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
from dateutil import parser

from ..errors import FlowprismError
from ..flows import EPOCH, SECOND
from ..settings import Reading
from .cells import Cells, mend, nulls, number
from .layout import UNITS, Layout

_LATEST = 7_258_118_400 * SECOND  # the year 2200
_FAST_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y/%m/%d %H:%M:%S%.f")
_DAY_AND_MONTH = r"^\s*(\d\d?)([-/.])(\d\d?)[-/.](?:\d{4}|\d\d)\b"
_NUMERIC_DATE = re.compile(
    r"(\d{4}|\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d?)(?:[-T_, ]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([AP]M)?)?",
    re.IGNORECASE,
)
# Argus prints no date by default, and collectors write zeros for a time that they do not know.
_NO_DATE = re.compile(r"\d\d?:\d\d:\d\d(\.\d+)?|0000-00-00.*")


class TimeReader:
    """Reads one source's times. It remembers the order of day and month once a column has shown it."""

    def __init__(self, reading: Reading) -> None:
        self._zone = ZoneInfo(reading.timezone)
        self._order = reading.date_order

    def read(self, raw: pl.Series, unit: str | None, layout: Layout, separator: str) -> Cells:
        if raw.dtype == pl.Date:
            raw = raw.cast(pl.Datetime)
        if isinstance(raw.dtype, pl.Datetime):
            return Cells(self._from_datetimes(raw))
        quick = _from_epoch(raw, unit)
        order = None
        if raw.dtype == pl.String and quick.null_count() > raw.null_count():
            quick = quick.fill_null(self._from_usual_text(raw.set(quick.is_not_null(), None)))
            order = self._date_order(raw.filter(quick.is_null()), layout)
        quick = quick.set(~quick.is_between(-86_400 * SECOND, _LATEST), None)
        return mend(raw, quick, lambda text: self._from_text(text, unit, layout, separator, order))

    def _from_datetimes(self, times: pl.Series) -> pl.Series:
        if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone is None:
            times = times.dt.replace_time_zone(self._zone.key, ambiguous="earliest", non_existent="null")
        return times.dt.epoch("us")

    def _from_usual_text(self, text: pl.Series) -> pl.Series:
        """The cells that are spelt like the first one, if that starts with the year."""
        first = text.drop_nulls()[0]
        if re.match(r"\d{4}\D", first):
            text = text.set(~text.str.contains(r"^\d{4}"), None)
            for pattern in (base + zone for base in _FAST_FORMATS for zone in ("", "%#z")):
                if pl.Series([first]).str.to_datetime(pattern, strict=False)[0] is not None:
                    return self._from_datetimes(text.str.to_datetime(pattern, time_unit="us", strict=False))
        return nulls(len(text), pl.Int64)

    def _date_order(self, text: pl.Series, layout: Layout) -> str | None:
        if self._order:
            return self._order
        dates = text.str.head(12).rename("text").value_counts()
        found = dates["text"].str.extract_groups(_DAY_AND_MONTH).struct.unnest()
        first, second = (found[group].cast(pl.Int8) for group in ("1", "3"))
        votes = {
            "day-first": dates["count"].filter(first.is_between(13, 31) & (second <= 12)).sum(),
            "month-first": dates["count"].filter(second.is_between(13, 31) & (first <= 12)).sum(),
        }
        likelier = max(votes, key=votes.__getitem__)
        unclear = dates["text"].filter((first != second) & (first <= 12) & (second <= 12))
        # A stray bad date must not overrule what the layout is known to write.
        if votes[likelier] > (len(text) / 100 if layout.date_order else 0):
            self._order = likelier
        elif (found["2"] == ".").any():
            return "day-first"
        elif len(unclear) and not layout.date_order:
            raise FlowprismError(
                f"the date {unclear.min()!s:.10} could be day first or month first; "
                "say which with --date-order day-first or --date-order month-first"
            )
        return self._order or layout.date_order

    def _from_text(
        self, text: str, unit: str | None, layout: Layout, separator: str, order: str | None
    ) -> int | None:
        if _NO_DATE.fullmatch(text):
            return None
        if match := _NUMERIC_DATE.fullmatch(text):
            moment = _from_parts(match, order, layout.afternoon_until)
        elif ":" in text and re.search(r"\d{4}|\d[-/. ]\w+[-/. ]\d", text):
            moment = _from_free_text(text, order)
        else:
            value = number(text, separator, whole=False)
            if "e" in text.lower() and len(value.as_tuple().digits) < 10:
                raise ValueError(text)  # a spreadsheet has rounded the seconds away
            scale = (
                UNITS[unit] if unit else next((1000.0**-n for n in range(4) if value < 10 ** (11 + 3 * n)), 1)
            )
            moment = EPOCH + timedelta(microseconds=round(float(value) * (scale * SECOND)))
        time = (moment.replace(tzinfo=moment.tzinfo or self._zone) - EPOCH) // timedelta(microseconds=1)
        if not -86_400 * SECOND <= time <= _LATEST:
            raise ValueError(text)
        return time


def _from_epoch(raw: pl.Series, unit: str | None) -> pl.Series:
    """Without a unit, size tells seconds from milliseconds, microseconds and nanoseconds."""
    value, exact = pl.col("raw").cast(pl.Float64, strict=False), pl.col("raw").cast(pl.Int64, strict=False)
    scaled = {
        name: (value * (size * SECOND)).round().cast(pl.Int64, strict=False) for name, size in UNITS.items()
    }
    scaled["ns"] = (exact // 1000).fill_null(scaled["ns"])  # a float would lose the last digits
    frame = raw.to_frame("raw")
    if unit is None and (frame.select(value.max()).item() or 0) < 1e11:
        unit = "s"
    if unit:
        times = frame.select(scaled[unit]).to_series()
    else:
        by_size = pl.when(value < 1e11).then(scaled["s"]).when(value < 1e14).then(scaled["ms"])
        times = frame.select(
            by_size.when(value < 1e17).then(scaled["us"]).otherwise(scaled["ns"])
        ).to_series()
    if raw.dtype == pl.String and (times % (1000 * SECOND) == 0).any():
        times = times.set(raw.str.contains("[eE]"), None)
    return times


def _from_parts(match: re.Match[str], order: str | None, afternoon_until: int) -> datetime:
    first, second, third, hour, minute, whole_second = (int(part or 0) for part in match.groups()[:6])
    fraction, half = match[7] or "", (match[8] or "").upper()
    if len(match[1]) == 4:
        year, month, day = first, second, third
    else:
        year = third if len(match[3]) == 4 else third + (1900 if third >= 70 else 2000)
        day, month = (first, second) if order == "day-first" else (second, first)
        if not half and 1 <= hour <= afternoon_until:
            hour += 12
    if half:
        hour = hour % 12 + (12 if half == "PM" else 0)
    return datetime(year, month, day, hour, minute, whole_second, int(fraction[:6].ljust(6, "0")))


def _from_free_text(text: str, order: str | None) -> datetime:
    with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
        try:
            day_first = order == "day-first" and not re.match(r"\d{4}", text)
            return parser.parse(text, dayfirst=day_first, default=datetime.min)
        except parser.UnknownTimezoneWarning:
            raise ValueError(text) from None

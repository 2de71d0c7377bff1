"""Converts times, written as epoch numbers or as dates, to microseconds in UTC."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
from dateutil import parser

from ..errors import FlowprismError
from ..flows import EPOCH, SECOND
from ..settings import Reading
from .cells import LONGEST_VALUE, Cells, mend, nulls, number
from .layout import UNITS, Layout

_LATEST = 7_258_118_400 * SECOND  # the year 2200
_FAST_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y/%m/%d %H:%M:%S%.f")
_DAY_AND_MONTH = r"^\s*([0-9]{1,2})([-/.])([0-9]{1,2})[-/.](?:[0-9]{4}|[0-9]{2})(?:[^0-9]|$)"
_SPREADSHEET_DAY = re.compile(r"\s*4[0-9]{4}([.,][0-9]+)?\s*")  # 2009 to 2036
AMBIGUOUS_DATE = r"^(0?[1-9]|1[0-2])[-/](0?[1-9]|1[0-2])[-/]\d"
_NUMERIC_DATE = re.compile(
    r"(\d{4}|\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d?)"
    r"(?:[-T_, ]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([AP]M)?)?",
    re.IGNORECASE,
)
# Argus prints no date by default, and collectors write zeros for a time that they do not know.
_NO_DATE = re.compile(r"\d\d?:\d\d:\d\d(\.\d+)?|0000-00-00.*")


class TimeReader:
    """Reads one source's times. In a file, it keeps the order of day and month that a date has shown."""

    def __init__(self, reading: Reading, one_file: bool) -> None:
        self._zone = ZoneInfo(reading.timezone)
        self._order = reading.date_order
        self._one_file = one_file
        self._begun = False

    def read(self, raw: pl.Series, unit: str | None, layout: Layout, separator: str) -> Cells:
        first_of_a_sheet = separator and self._one_file and not self._begun
        if first_of_a_sheet and not unit and _SPREADSHEET_DAY.fullmatch(raw.drop_nulls()[0]):
            raise FlowprismError(
                f"the time {raw.drop_nulls()[0]} looks like a spreadsheet's count of days; format the column "
                "as a date and time or, if these are seconds, give --units start=s,end=s"
            )
        self._begun = True
        if raw.dtype == pl.Date:
            raw = raw.cast(pl.Datetime("ms"))
        quick = self._from_datetimes(raw) if raw.dtype == pl.Datetime else _from_epoch(raw, unit)
        order = self._order or layout.date_order
        if raw.dtype == pl.String and quick.null_count() > raw.null_count():
            quick = quick.fill_null(self._from_usual_text(raw.set(quick.is_not_null(), None)))
            if self._one_file and not self._order:
                order = self._date_order(raw.filter(quick.is_null()), layout)
            if not layout.afternoon_until and quick.null_count() > raw.null_count():
                quick = quick.fill_null(self._from_year_last(raw.set(quick.is_not_null(), None), order))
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

    def _from_year_last(self, text: pl.Series, order: str | None) -> pl.Series:
        """The dates with four digits of year and whole times, if their order is settled."""
        mark, order = ("[-/.]", order) if order else (r"\.", "day-first")
        pattern = mark.join([r"^\d\d", r"\d\d", r"\d{4} \d\d:\d\d:[0-5]\d(\.\d{1,6})?$"])
        fits = text.set(~text.str.contains(f"(?-u){pattern}"), None)
        day, month = (fits.str.slice(at, 2) for at in ((0, 3) if order == "day-first" else (3, 0)))
        turned = fits.str.slice(6, 4) + "-" + month + "-" + day + fits.str.slice(10)
        return self._from_datetimes(turned.str.to_datetime(_FAST_FORMATS[1], time_unit="us", strict=False))

    def _date_order(self, text: pl.Series, layout: Layout) -> str | None:
        dates = text.str.head(12).rename("text").value_counts()
        found = dates["text"].str.extract_groups(_DAY_AND_MONTH).struct.unnest()
        first, second = (found[group].cast(pl.Int8) for group in ("1", "3"))
        votes = {
            "day-first": dates["count"].filter(first.is_between(13, 31) & (second <= 12)).sum(),
            "month-first": dates["count"].filter(second.is_between(13, 31) & (first <= 12)).sum(),
        }
        likelier = max(votes, key=votes.__getitem__)
        unclear = dates["text"].filter(
            (found["2"] != ".") & (first != second) & (first <= 12) & (second <= 12)
        )
        # A stray bad date must not overrule what the layout is known to write.
        if votes[likelier] > (len(text) / 100 if layout.date_order else 0):
            self._order = likelier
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
        if len(text) > LONGEST_VALUE:
            raise ValueError(text)
        order = order or _evident_order(text)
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


def _evident_order(text: str) -> str | None:
    """The order of day and month that a date shows by itself. With points, the day is always first."""
    if not (match := re.match(_DAY_AND_MONTH, text)):
        return None
    first, second = int(match[1]), int(match[3])
    if first > 12 or match[2] == ".":
        return "day-first"
    if second <= 12 and first != second:
        raise ValueError(text)
    return "month-first"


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
    if raw.dtype == pl.String and (rounded := times % (1000 * SECOND) == 0).any():
        times = times.set(rounded & raw.str.contains("[eE]"), None)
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
    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise ValueError(text)  # abbreviations such as CST stand for several zones
        return offset

    return parser.parse(
        re.sub(r"(UTC|GMT)(?=[+-])", "", text),  # dateutil would read UTC+1 as an hour behind
        dayfirst=order == "day-first" and not re.match(r"\d{4}", text),
        default=datetime.min,
        tzinfos=zone,
    )

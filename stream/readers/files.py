"""Reads files of any layout as flows."""

import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl
import pyarrow as pa

from ..errors import FlowprismError
from ..flows import extras_of
from ..settings import Reading
from .convert import Converter
from .delimited import read_delimited
from .json_files import read_json
from .parsed import UNKNOWN_LAYOUT, Parsed
from .protobuf import is_protobuf, read_protobuf
from .recognition import check, require_times
from .sources import open_sources
from .tally import Tally, quoted
from .volumes import waits_for_rates, with_missing_rates

_JSON = re.compile(
    rb'\A(\xef\xbb\xbf)?\s*\[\s*(\{|(No matching flows\s*)?\]\s*\Z)|^(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
    re.MULTILINE,
)
_DAMAGE = (
    OSError,
    EOFError,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
)
_MOST_HELD = 100_000  # bad rows


def read_files(paths: Sequence[str], reading: Reading, tally: Tally) -> Iterator[pl.DataFrame]:
    """The flows of each file in turn, as they stand in it. `-` is standard input."""
    check(reading)
    frames = _each_file(paths, reading, tally)
    yield from with_missing_rates(frames) if waits_for_rates(reading) else frames


def _each_file(paths: Sequence[str], reading: Reading, tally: Tally) -> Iterator[pl.DataFrame]:
    for path in paths:
        name = path
        try:
            for name, stream in open_sources(path):
                for flows in _flows(name, _read(stream, Converter(reading, one_file=True)), reading, tally):
                    # The first file decides between flows and a table, and which columns that has.
                    reading = replace(reading, tables=False, extras=tuple(extras_of(flows)))
                    yield flows
        except FlowprismError as error:
            raise FlowprismError(f"{name}: {error}") from error
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None) or f"the file is damaged or cut short ({error})"
            raise FlowprismError(f"{name}: {cause}") from error


def _read(stream: io.BufferedReader, converter: Converter) -> Iterator[Parsed]:
    head = stream.peek()
    if head.startswith(b"PAR1"):
        from .parquet import read_parquet  # pyarrow.parquet is slow to import

        return read_parquet(stream, converter)
    if not head.removeprefix(b"\xef\xbb\xbf").strip():
        raise FlowprismError("the file is empty")
    if is_protobuf(head):
        return read_protobuf(stream, converter)
    is_json = _JSON.search(b"\n".join(head.split(b"\n", 20)[:20]))
    return (read_json if is_json else read_delimited)(stream, converter)


def _numbered(parsed: Parsed, before: int) -> pl.DataFrame:
    """A table's record is named by its place among all the input's records, the bad ones too."""
    flows = parsed.flows
    if "record" not in flows.columns:
        return flows
    place = pl.int_range(len(flows), eager=True) + parsed.dropped["row"].search_sorted(flows["row"])
    return flows.with_columns(pl.col("record").fill_null((place + before + 1).cast(pl.String)))


def _flows(name: str, parts: Iterator[Parsed], reading: Reading, tally: Tally) -> Iterator[pl.DataFrame]:
    """Refuse a source in which every record is bad. Until one is good, warnings wait: one cause says more."""
    held: list[Parsed] = []
    reasons: Counter[str] = Counter()
    examples: dict[str, tuple[int, str]] = {}
    usable, before = False, tally.flows + sum(tally.dropped.values())
    for parsed in parts:
        if not usable:
            usable = len(parsed.flows) > 0
            if usable and parsed.binding and not parsed.flows["end"].count():
                require_times(parsed.binding, reading)
            bad = parsed.dropped.filter("rejected")
            reasons.update(dict(bad["reason"].value_counts().rows()))
            examples = {
                why: (row, text) for row, why, text, _ in bad.unique("reason", keep="first").rows()
            } | examples
        held.append(parsed)
        if usable or not 0 < reasons.total() <= _MOST_HELD:
            for part in held:
                tally.add(name, part)
            held.clear()
        if len(parsed.flows):
            yield _numbered(parsed, before).drop("row")
        before += len(parsed.flows) + len(parsed.dropped)
    if reasons and not usable:
        reason = max(sorted(reasons), key=reasons.__getitem__)
        row, text = examples[reason]
        raise FlowprismError(
            text if reason == UNKNOWN_LAYOUT else f"no record can be read; line {row}: {reason}{quoted(text)}"
        )

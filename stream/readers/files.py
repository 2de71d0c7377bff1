"""Reads files of any layout as flows."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence

import polars as pl
import pyarrow as pa

from ..errors import FlowprismError
from ..settings import Reading
from .convert import Converter, Parsed
from .delimited import read_delimited
from .json_records import UNKNOWN_LAYOUT, read_json
from .recognition import check
from .sources import open_sources
from .tally import Tally

_JSON = re.compile(rb'\A(\xef\xbb\xbf)?\s*\[\s*(\{|\]\s*\Z)|^(\xef\xbb\xbf)?\s*\{\s*"', re.MULTILINE)


def read_files(paths: Sequence[str], reading: Reading, tally: Tally) -> Iterator[pl.DataFrame]:
    """The flows of each file in turn, as they stand in it. `-` is standard input."""
    check(reading)
    for path in paths:
        name = path
        try:
            for name, stream in open_sources(path):
                yield from _usable(name, _read(stream, Converter(reading)), tally)
        except FlowprismError as error:
            raise FlowprismError(f"{name}: {error}") from error
        except (
            OSError,
            EOFError,
            zlib.error,
            zipfile.BadZipFile,
            NotImplementedError,
            pa.ArrowException,
        ) as error:
            cause = getattr(error, "strerror", None) or f"the file is damaged or cut short ({error})"
            raise FlowprismError(f"{name}: {cause}") from error


def _read(stream: io.BufferedReader, converter: Converter) -> Iterator[Parsed]:
    head = stream.peek()
    if head.startswith(b"PAR1"):
        from .parquet import read_parquet  # pyarrow.parquet is slow to import

        return read_parquet(stream, converter)
    if not head.removeprefix(b"\xef\xbb\xbf").strip():
        raise FlowprismError("the file is empty")
    is_json = _JSON.search(b"\n".join(head.split(b"\n", 20)[:20]))
    return (read_json if is_json else read_delimited)(stream, converter)


def _usable(name: str, parts: Iterator[Parsed], tally: Tally) -> Iterator[pl.DataFrame]:
    """Refuse a source in which every record is bad, without reading all of a large one."""
    held: list[Parsed] = []
    for parsed in parts:
        held.append(parsed)
        if len(parsed.flows) or sum(len(part.dropped) for part in held) > 100_000:
            break
    if held and not len(held[-1].flows):
        bad = pl.concat(part.dropped for part in held).filter("rejected").sort("row")
        if len(bad):
            commonest = bad["reason"].mode().min()
            row, reason, text, _ = bad.filter(pl.col("reason") == commonest).row(0)
            if reason == UNKNOWN_LAYOUT:
                raise FlowprismError(text)
            raise FlowprismError(
                f"no record can be read; line {row}: {reason}" + (f": {text!r:.120}" if text else "")
            )
    for source in (held, parts):
        for parsed in source:
            tally.add(name, parsed)
            if len(parsed.flows):
                yield parsed.flows.drop("row")

"""Reads Parquet, in any layout that is recognised from its column names."""

import io
from collections.abc import Iterator
from contextlib import suppress

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import FlowprismError
from .convert import Converter
from .layout import TIME_FIELDS
from .parsed import Parsed
from .recognition import recognise, require_mapped, why_unrecognised
from .sources import seekable

_CALENDAR = (-(10**13), 10**13)  # milliseconds: three centuries either side of 1970


def read_parquet(stream: io.BufferedReader, converter: Converter) -> Iterator[Parsed]:
    with seekable(stream) as file:
        parquet = pq.ParquetFile(file)
        names = parquet.schema_arrow.names
        binding = recognise(names, converter.reading)
        if binding is None:
            raise FlowprismError(why_unrecognised(names, converter.reading))
        require_mapped(binding, converter.reading)
        row = 1
        for batch in parquet.iter_batches(1 << 18, columns=list(set(binding.columns.values()))):
            table = pl.DataFrame(
                {name: _cells(field, name, batch) for field, name in binding.columns.items()}
            )
            yield converter.convert(table, pl.int_range(row, row + len(table), eager=True), binding)
            row += len(table)


def _cells(field: str, name: str, batch: pa.RecordBatch) -> pl.Series:
    """The column as numbers, as times where the field is one, or else as text."""
    array = batch.column(batch.schema.names.index(name))
    with suppress(pl.exceptions.PolarsError):
        column = pl.Series(array)
        dtype = column.dtype
        if dtype.is_integer() or dtype.is_float() or (dtype == pl.Duration and field == "duration"):
            return column
        if dtype in (pl.Datetime, pl.Date) and field in TIME_FIELDS:
            # Polars panics when it shifts or prints a time that is far beyond any calendar.
            far = ~column.dt.epoch("ms").is_between(*_CALENDAR).fill_null(True)
            return column.set(far, None).cast(pl.String).set(far, "out of range") if far.any() else column
        if not (dtype.is_nested() or dtype.is_temporal()):
            return column.cast(pl.String)
    raise FlowprismError(f"the column {name!r} holds {array.type}, which cannot be read as {field}")

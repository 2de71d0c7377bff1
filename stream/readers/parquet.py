"""Reads Parquet, in any layout that is recognised from its column names."""

import io
from collections.abc import Iterator

import polars as pl
import pyarrow.parquet as pq

from ..errors import FlowprismError
from .convert import Converter, Parsed
from .recognition import recognise, require_mapped, why_unrecognised
from .sources import seekable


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
            table = pl.DataFrame(batch)
            for name, dtype in table.schema.items():
                if dtype.is_nested():
                    raise FlowprismError(f"the column {name!r} holds {dtype}, not single values")
            other = ~(pl.selectors.numeric() | pl.selectors.temporal())
            table = table.with_columns(other.cast(pl.String, strict=False))
            yield converter.convert(table, pl.int_range(row, row + len(table), eager=True), binding)
            row += len(table)

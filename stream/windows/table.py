"""A window of records without addresses, and their columns as features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..flows import EXTRA, extras_of
from .exchanges import UNLABELLED

_MOST_WORDS = 40  # of a column that get a feature each


@dataclass(frozen=True)
class Table:
    site: str
    length: int  # microseconds
    start: int
    records: pl.DataFrame  # `record`, `attack` and the extra columns, in the order of the input

    @property
    def labels(self) -> NDArray[np.int8]:
        return self.records["attack"].cast(pl.Int8).fill_null(UNLABELLED).to_numpy().copy()

    @property
    def names(self) -> pl.Series:
        return "record " + self.records["record"]

    def features(self, names: Sequence[str]) -> NDArray[np.float32]:
        """[records, features]. A name is a column of numbers, or `column=word`."""
        columns = []
        for name in names:
            column, equals, word = name.partition("=")
            values = pl.col(EXTRA + column)
            columns.append((values.eq_missing(word) if equals else values).cast(pl.Float32).alias(name))
        return self.records.select(columns).to_numpy(order="c", writable=True)


def feature_names(tables: Sequence[Table]) -> list[str]:
    """Every column of numbers, and the commonest words of the others."""
    names = []
    for column in extras_of(tables[0].records):
        values = pl.concat(table.records[EXTRA + column] for table in tables)
        if values.dtype != pl.String:
            names.append(column)
            continue
        counts = values.drop_nulls().rename("word").value_counts().sort("count", "word", descending=True)
        names += [f"{column}={word}" for word in counts["word"].head(_MOST_WORDS)]
    return names

"""What reading some records gives: flows, and the records that did not become one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from ..flows import SCHEMA
from .layout import Binding

# `rejected` is true for a bad record, and false for one that is sound but is not a flow.
DROPPED = pl.Schema({"row": pl.Int64, "reason": pl.String, "text": pl.String, "rejected": pl.Boolean})
_NO_FLOWS = pl.DataFrame(schema={**SCHEMA, "row": pl.Int64})

UNKNOWN_LAYOUT = "unknown layout"
IN_MESSAGE = 1 << 32  # while messages are read, a row is a message's number times this, plus an index

Refusal = tuple[int, str, str]  # the row, reason and text of a record that never reached conversion


@dataclass(frozen=True)
class Parsed:
    """Every record is in `flows` or in `dropped`. Both have a `row` column, which says where it stood."""

    flows: pl.DataFrame
    dropped: pl.DataFrame
    binding: Binding | None

    def renumbered(self, rows: pl.Series, *beside: pl.Series) -> "Parsed":
        """Row n becomes `rows[n]`, and gets the nth value of each further column."""
        flows, dropped = (
            frame.with_columns(column.gather(frame["row"]) for column in (rows.alias("row"), *beside))
            for frame in (self.flows, self.dropped)
        )
        return Parsed(flows, dropped, self.binding)


def merged(parts: Sequence[Parsed], refusals: Iterable[Refusal], skipped: Iterable[Refusal] = ()) -> Parsed:
    """The parts and the records that never reached one, in the order of their rows."""
    refused = [(row, why, text[:600], True) for row, why, text in refusals]
    refused += [(row, why, text, False) for row, why, text in skipped]
    if len(parts) == 1 and not refused:
        return parts[0]
    dropped = [pl.DataFrame(refused, DROPPED, orient="row"), *(part.dropped for part in parts)]
    return Parsed(
        _by_row([part.flows for part in parts] or [_NO_FLOWS]),
        _by_row(dropped),
        next((part.binding for part in parts if part.binding), None),
    )


def _by_row(frames: list[pl.DataFrame]) -> pl.DataFrame:
    frame = pl.concat(frames, how="diagonal")
    return frame if frame["row"].is_sorted() else frame.sort("row")

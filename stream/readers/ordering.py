"""Puts files' flows in the order of their end times, on disk where they do not fit in memory."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO

import polars as pl

from ..settings import Windowing
from .derived import UNKNOWN_UNTIL

log = logging.getLogger(__name__)

_RUN = 1 << 20  # flows sorted at a time
_BLOCK = 1 << 15
_IN_MEMORY = 6 << 20  # flows
_BATCH = 1 << 18


def with_times(frames: Iterable[pl.DataFrame], windowing: Windowing) -> Iterator[pl.DataFrame]:
    """Give each flow an end: that of the timed flow before it, and a window later for each window's worth
    of flows since. If no flow in the first window's worth has a time, their numbers decide.
    """
    frames, size = iter(frames), windowing.window_records
    start, end, number = pl.col("start"), pl.col("end"), pl.col("number")
    zero = ((start == 0) | (end == 0)).fill_null(False) & (end < UNKNOWN_UNTIL)
    known = pl.when(~zero).then(end)

    held, total = [], 0
    latest = None  # the end of the last timed flow
    for flows in frames:
        held.append(flows)
        latest = flows.head(size - total).select(known.drop_nulls().first()).item()
        total += len(flows)
        if latest is not None or total >= size:
            break
    if latest is None and any(flows["end"].has_nulls() for flows in held):
        log.info("the records have no dates, so each %d of them make a window", size)

    since = 0  # flows since then
    for flows in chain(held, frames):
        timed = flows.select(known).to_series()
        if timed.has_nulls():
            flows = flows.with_columns(number=pl.int_range(since, since + len(flows), dtype=pl.Int64))
            gap = number - pl.when(known.is_not_null()).then(number + 1).forward_fill().fill_null(0)
            neighbour = (
                known.forward_fill().fill_null(pl.lit(latest, pl.Int64)) + gap // size * windowing.length
            )
            counted = (number.cast(pl.Int128) * windowing.length // size).cast(pl.Int64)
            # A zero is a real time in a capture that starts in 1970.
            moved = end.is_null() | (zero & (neighbour >= UNKNOWN_UNTIL)).fill_null(False)
            flows = flows.with_columns(
                start=pl.when(~moved).then(start),
                end=pl.when(moved).then(neighbour.fill_null(counted)).otherwise(end),
            ).drop("number")
        since += len(flows)
        if timed.count():
            last = timed.is_not_null().arg_true()[-1]
            latest, since = timed[last], len(flows) - 1 - last
        yield flows


@dataclass(frozen=True)
class _Block:
    first: int  # the earliest end
    content: pl.DataFrame | tuple[int, int]  # the flows, or their position and size in the spill file


def in_order(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Batches of flows by rising end time. All input is read before the first is given."""
    with tempfile.TemporaryFile(prefix="flowprism-") as spill:
        blocks = sorted(_sorted_blocks(frames, spill), key=lambda block: block.first)[::-1]
        waiting: list[pl.DataFrame] = []
        loaded = kept = 0
        while blocks:
            content = blocks.pop().content
            if isinstance(content, tuple):
                spill.seek(content[0])
                content = pl.read_ipc(spill.read(content[1]))
            waiting.append(content)
            loaded += len(content)
            if loaded >= max(_BATCH, kept) or not blocks:  # or what is kept would be sorted over and over
                flows = _sorted(pl.concat(waiting, how="diagonal"))
                ready = flows["end"].search_sorted(blocks[-1].first, "right") if blocks else len(flows)
                waiting, loaded, kept = [flows[ready:]], 0, len(flows) - ready
                yield flows[:ready]


def _sorted(flows: pl.DataFrame) -> pl.DataFrame:
    return flows if flows["end"].is_sorted() else flows.sort("end", maintain_order=True)


def _sorted_blocks(frames: Iterable[pl.DataFrame], spill: IO[bytes]) -> Iterator[_Block]:
    total = 0
    for run in _runs(frames):
        total += len(run)
        for flows in _sorted(run).iter_slices(_BLOCK):
            if total <= _IN_MEMORY:
                yield _Block(flows["end"][0], flows)
            else:
                position = spill.tell()
                yield _Block(flows["end"][0], (position, spill.write(flows.write_ipc(None).getbuffer())))


def _runs(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Cut at fixed counts, so that flows with the same end come out in one order however they arrived."""
    run: list[pl.DataFrame] = []
    room = _RUN
    for flows in frames:
        while len(flows) >= room:
            yield pl.concat([*run, flows[:room]], how="diagonal")
            flows, run, room = flows[room:], [], _RUN
        run.append(flows)
        room -= len(flows)
    if room < _RUN:
        yield pl.concat(run, how="diagonal")

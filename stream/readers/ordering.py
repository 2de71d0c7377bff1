"""Puts files' flows in the order of their end times, on disk where they do not fit in memory."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

import polars as pl

from ..settings import Windowing

log = logging.getLogger(__name__)

_RUN = 1 << 20  # flows sorted at a time
_BLOCK = 1 << 15
_IN_MEMORY = 4 << 20  # flows
_BATCH = 1 << 18


def with_times(frames: Iterable[pl.DataFrame], windowing: Windowing) -> Iterator[pl.DataFrame]:
    """Give each flow an end. Among timed flows that is its neighbour's; without any, its number decides."""
    counted = 0
    latest = None
    for flows in frames:
        end = flows["end"]
        if end.count() or (latest is not None and len(flows) < windowing.window_records):
            end = end.forward_fill().fill_null(latest if latest is not None else end.drop_nulls()[0])
            latest = end[-1]
        else:
            if not counted:
                log.info(
                    "the records have no dates, so each %d of them make a window", windowing.window_records
                )
            numbers = pl.int_range(counted, counted + len(flows), eager=True).cast(pl.Int128)
            end = (numbers * windowing.length // windowing.window_records).cast(pl.Int64)
            counted += len(flows)
        yield flows.with_columns(end=end)


@dataclass(frozen=True)
class _Block:
    first: int  # the earliest end
    content: pl.DataFrame | tuple[int, int]  # the flows, or their position and size in the spill file


def in_order(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Batches of flows by rising end time. All input is read before the first is given."""
    with tempfile.TemporaryFile(prefix="flowprism-") as spill:
        blocks = sorted(_sorted_blocks(frames, spill), key=lambda block: block.first)[::-1]
        waiting: list[pl.DataFrame] = []
        loaded = 0
        while blocks:
            content = blocks.pop().content
            if isinstance(content, tuple):
                spill.seek(content[0])
                content = pl.read_ipc(spill.read(content[1]))
            waiting.append(content)
            loaded += len(content)
            if loaded >= _BATCH or not blocks:
                flows = _sorted(pl.concat(waiting))
                ready = flows["end"].search_sorted(blocks[-1].first, "right") if blocks else len(flows)
                waiting, loaded = [flows[ready:]], 0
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
    run: list[pl.DataFrame] = []
    for flows in frames:
        run.append(flows)
        if sum(map(len, run)) >= _RUN:
            yield pl.concat(run)
            run = []
    if run:
        yield pl.concat(run)

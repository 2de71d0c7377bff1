"""Holds flows until their pane of time closes. A window is made of one or more whole panes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..flows import SECOND
from ..settings import Windowing

MOST_HELD = 4_000_000  # flows a site; past this, the oldest panes close early
_BATCH = 200_000  # flows: small panes are handed on together up to this many
END_OF_TIME = 2**62


@dataclass(frozen=True)
class Held:
    flows: pl.DataFrame
    first: int  # the earliest and latest end
    last: int

    @classmethod
    def of(cls, flows: pl.DataFrame) -> "Held":
        ends = flows["end"].to_numpy()
        return cls(flows, int(ends.min()), int(ends.max()))


class Panes:
    def __init__(self, windowing: Windowing) -> None:
        self.size = windowing.pane
        # A flow that is further than this from the rest has another clock, or belongs to a backlog.
        self.horizon = max(300 * SECOND, 3 * windowing.length)
        self.held: list[Held] = []
        self.oldest_open: int | None = None  # the pane after the last one that closed with flows in it
        self.counts: Counter[str] = Counter()  # of flows that were not simply on time

    def __len__(self) -> int:
        return sum(len(held.flows) for held in self.held)

    def add(self, flows: pl.DataFrame) -> None:
        if len(flows):
            self.held.append(Held.of(flows))
        # Many small frames cost more than their rows do.
        if len(self.held) >= 64 and sum(len(held.flows) for held in self.held[-64:]) < 4096:
            self.held[-64:] = [
                Held.of(pl.concat([held.flows for held in self.held[-64:]], how="diagonal", rechunk=True))
            ]

    def went_back(self, watermark: int) -> bool:
        """Whether most of what waits is from long before the closed panes: a replay, or a clock set back."""
        if self.oldest_open is None:
            return False
        limit = self.oldest_open * self.size - self.horizon
        if watermark == -END_OF_TIME or limit <= watermark < END_OF_TIME:  # the site's own time has not
            return False
        stale = sum(int((held.flows["end"] < limit).sum()) for held in self.held if held.first < limit)
        return stale > 1 and 2 * stale > len(self)

    def close(self, watermark: int) -> Iterator[pl.DataFrame]:
        """The flows of the panes that end by the watermark, in order, with `pane` and `weight` columns."""
        if self.oldest_open is not None and watermark // self.size <= self.oldest_open:
            return
        boundary = watermark // self.size * self.size
        due, kept = [], []
        for held in self.held:
            if held.last < boundary:
                due.append(held.flows)
            elif held.first >= boundary:
                kept.append(held)
            else:
                early = held.flows["end"] < boundary
                due.append(held.flows.filter(early))
                kept.append(Held.of(held.flows.filter(~early)))
        self.held = kept
        if not due:
            return
        flows = self._place(pl.concat(due, how="diagonal").with_columns(pane=pl.col("end") // self.size))
        pane = flows["pane"].to_numpy()
        self.oldest_open = int(pane[-1]) + 1
        starts = np.flatnonzero(np.diff(pane, prepend=pane[0] - 1))
        cuts = starts[np.diff(starts // _BATCH, prepend=-1) > 0]
        for start, stop in zip(cuts, [*cuts[1:], len(pane)], strict=True):
            yield flows[int(start) : int(stop)]

    def shed(self) -> Iterator[pl.DataFrame]:
        """If too many flows are held, close the older half early.

        The last pane of that half stays open, so one that is too large by itself is scored in pieces.
        """
        if len(self) <= MOST_HELD:
            return
        before = len(self)
        ends = np.concatenate([held.flows["end"].to_numpy() for held in self.held])
        middle = max(int(np.median(ends)) // self.size, self.oldest_open or 0)
        pieces = list(self.close((middle + 1) * self.size))
        self.oldest_open = middle
        self.counts["hurried"] += before - len(self)
        yield from pieces

    def _place(self, flows: pl.DataFrame) -> pl.DataFrame:
        pane, weight = pl.col("pane"), pl.lit(1, pl.Float32)
        if self.oldest_open is not None and (count := int((flows["pane"] < self.oldest_open).sum())):
            # A host's late flows join the oldest open pane. If they come from n panes, each counts 1/n.
            self.counts["late"] += count
            late = pane < self.oldest_open
            spanned = pane.filter(late).n_unique().over("src_high", "src_low")
            weight = pl.when(late).then(1 / spanned).otherwise(1).cast(pl.Float32)
            pane = pane.clip(lower_bound=self.oldest_open)
        flows = flows.with_columns(pane=pane, weight=weight)
        return flows if flows["pane"].is_sorted() else flows.sort("pane", maintain_order=True)

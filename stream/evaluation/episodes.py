"""What operators count: attack episodes found, the time to the first alert, and false incidents a day."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from ..addresses import from_text, prefixes
from ..alerts.incidents import QUIET
from ..flows import DEFAULT_SITE, SECOND

GAP = 600 * SECOND  # the longest within an episode
_HOST = ("site", "high", "low", "wide")  # wide: the address stands for its prefix
SPANS = pl.Schema(
    {
        "site": pl.String,
        "high": pl.UInt64,
        "low": pl.UInt64,
        "wide": pl.Boolean,
        "first": pl.Int64,
        "last": pl.Int64,
    }
)


def spans_of(incidents: Iterable[tuple[str, str, int, int]]) -> pl.DataFrame:
    """From each incident's site and node, and the start and end of the windows that named it."""
    rows = [
        (
            site,
            *from_text(node.partition("/")[0]).tolist(),
            "/" in node,
            first,
            last,
        )
        for site, node, first, last in incidents
    ]
    return pl.DataFrame(rows, SPANS, orient="row")


@dataclass
class Truth:
    """Keeps the attack flows, and the stretches of time with traffic, of flows that pass by."""

    attacks: list[pl.DataFrame] = field(default_factory=list)
    captured: set[int] = field(default_factory=set)  # ten-minute stretches
    timed: bool = False

    def watch(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The frames have `attack_name`, and go on without it."""
        for flows in frames:
            self.timed |= flows["start"].count() > 0
            self.captured.update((flows["end"] // GAP).unique())
            site = pl.col("site") if "site" in flows.columns else pl.lit(DEFAULT_SITE)
            self.attacks.append(
                flows.filter("attack", pl.col("src_low").is_not_null())
                .with_columns(site=site, name=pl.col("attack_name").fill_null("").str.to_lowercase())
                .group_by("site", "name", "src_high", "src_low", "dst_high", "dst_low", "end")
                .agg(start=pl.coalesce("start", "end").min(), flows=pl.len())
            )
            yield flows.drop("attack_name")

    def days(self, since: int = 0) -> float:
        return sum(stretch >= since // GAP for stretch in self.captured) * GAP / (86_400 * SECOND)

    def touches(self, since: int = 0) -> pl.DataFrame:
        """For attack flows from `since` on: a row for each end and its prefix, with the episode."""
        flows = pl.concat(self.attacks).filter(pl.col("end") >= since).sort("site", "name", "start")
        pause = pl.col("start") - pl.col("end").cum_max().shift()
        flows = flows.with_columns(episode=(pause > GAP).fill_null(True).over("site", "name").cum_sum())
        kept = ("site", "name", "episode", "start", "end", "flows")
        hosts = pl.concat(flows.select(*kept, high=f"{end}_high", low=f"{end}_low") for end in ("src", "dst"))
        near = prefixes(hosts.select("high", "low").to_numpy())
        return pl.concat([hosts.with_columns(wide=False), hosts.with_columns(low=near[:, 1], wide=True)])


def episodes(touches: pl.DataFrame, spans: pl.DataFrame, length: int) -> pl.DataFrame:
    """Each episode's `name`, `start`, `flows` and `delay`: the seconds from its first record to an alert.

    It is found if an incident that overlaps it names a source or a target of it; otherwise the delay is
    null. `length` is a window's.
    """
    whole = touches.group_by("episode").agg(
        pl.col("name").first(),
        pl.col("start").min(),
        pl.col("end").max(),
        recorded=pl.col("end").min(),
        flows=pl.col("flows").sum() // 4,
    )
    named = touches.select("episode", *_HOST).unique().join(spans, on=_HOST).join(whole, on="episode")
    delays = (
        named.filter(pl.col("first") <= pl.col("end"), pl.col("last") > pl.col("start"))
        .group_by("episode")
        .agg(delay=((pl.col("first") + length - pl.col("recorded")).clip(0) / SECOND).min())
    )
    return whole.join(delays, on="episode", how="left").sort("start")


def false_incidents(touches: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """The incidents whose node no attack flow touched while they were open."""
    # Of the flows that began before an incident closed, the one that ended last decides.
    reach = touches.sort("start").select(*_HOST, "start", reach=pl.col("end").cum_max().over(_HOST))
    closing = spans.with_columns(start=pl.col("last") + QUIET).sort("start")
    joined = closing.join_asof(reach, on="start", by=_HOST, check_sortedness=False)
    return joined.filter((pl.col("reach") < pl.col("first")).fill_null(True)).select(SPANS.names())

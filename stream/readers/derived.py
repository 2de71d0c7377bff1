"""Fields that a layout gives only indirectly, or gets wrong."""

import polars as pl

from ..flows import SECOND
from .layout import FLAG_FIELDS

LONGEST_FLOW = 30 * 86_400 * SECOND  # beyond this, one of the two times is wrong


def consistent_times() -> list[pl.Expr]:
    """Start, end and duration from whichever are given. Of two that disagree, the plausible one stands."""
    start, end, duration = pl.col("start"), pl.col("end"), pl.col("duration").cast(pl.Float64)
    span = (duration * SECOND).round().cast(pl.Int64).fill_null(0)
    sound = (end - start).is_between(0, LONGEST_FLOW)
    # Zero stands for unknown, and a wrapped uptime counter throws a time ahead, never back.
    unknown = 86_400 * SECOND
    trust_start = end.is_null() | ((start >= unknown) & ((end < unknown) | (end > start)))
    return [
        pl.when(sound | trust_start).then(start).otherwise(end - span).alias("start"),
        pl.when(~sound.fill_null(False) & trust_start)
        .then(start + span)
        .otherwise(end)
        .fill_null(pl.col("received"))
        .alias("end"),
        duration.fill_null(pl.when(sound).then((end - start) / SECOND)).alias("duration"),
    ]


def both_directions(frame: pl.DataFrame) -> list[pl.Expr]:
    """Split totals into the two directions, by the other counter's shares where there is no better guide."""
    if not (frame["total_packets"].count() or frame["total_bytes"].count()):
        return []
    state = pl.col("state").str.to_uppercase() if "state" in frame.columns else pl.lit(None, pl.String)
    silent = state.str.contains("^(INT|REQ|UR.*|TXD)$|_$") | (pl.col("total_packets") < 2)
    share = pl.coalesce(
        *((1 - pl.col(name) / pl.col(f"total_{name}")).fill_nan(None) for name in ("bytes", "packets")),
        pl.when(silent).then(0.0).otherwise(0.5),
    ).clip(0, 1)
    counters = []
    for name in ("packets", "bytes"):
        total, forward, reverse = pl.col(f"total_{name}"), pl.col(name), pl.col(f"reverse_{name}")
        guess = pl.min_horizontal((total * share).ceil().cast(pl.UInt64, strict=False), total)
        guess = guess - ((guess == total) & (share < 1) & (total > 0)).cast(pl.UInt64)
        reverse = pl.coalesce(reverse, total - forward.clip(upper_bound=total), guess)
        counters += [
            forward.fill_null(total - reverse.clip(upper_bound=total)).alias(name),
            reverse.alias(f"reverse_{name}"),
        ]
    return counters


def tcp_flags(frame: pl.DataFrame) -> pl.Expr:
    """From a column a flag, where the layout counts them."""
    counted = [
        (pl.col(name) > 0) * (1 << bit) for bit, name in enumerate(FLAG_FIELDS) if name in frame.columns
    ]
    return pl.sum_horizontal(counted) if counted else pl.col("tcp_flags")

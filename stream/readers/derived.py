"""Fields that a layout gives only indirectly, or gets wrong."""

import polars as pl

from ..flows import ACK, PSH, SECOND
from .layout import FLAG_FIELDS

DAY = 86_400 * SECOND
LONGEST_FLOW = 30 * DAY  # beyond this, one of the two times is wrong
UNKNOWN_UNTIL = DAY  # zero stands for an unknown time, and a zone or a duration may have shifted it
_LONGEST_SYN = 80  # bytes, with IPv6's header and the usual options


def without_impossible_times(frame: pl.DataFrame) -> pl.DataFrame:
    """Unset the times that a collector's own clock rules out: zeros, and those that a wrap has moved."""
    if not frame["received"].count():
        return frame
    start, end, received = pl.col("start"), pl.col("end"), pl.col("received")

    def checked(time: pl.Expr, also: pl.Expr | bool) -> pl.Expr:
        wrong = (received >= UNKNOWN_UNTIL) & (
            (time < UNKNOWN_UNTIL) | (time > received + LONGEST_FLOW) | also
        )
        return pl.when(~wrong.fill_null(False)).then(time)

    thrown_back = (end - start > LONGEST_FLOW) & ((end - received).abs() < DAY)
    return frame.with_columns(start=checked(start, thrown_back), end=checked(end, False))


def consistent_times() -> list[pl.Expr]:
    """Start, end and duration from whichever are given. Of two that disagree, the plausible one stands."""
    start, end, duration = pl.col("start"), pl.col("end"), pl.col("duration").cast(pl.Float64)
    span = (duration * SECOND).round().cast(pl.Int64).fill_null(0)
    sound = (end - start).is_between(0, LONGEST_FLOW)
    # A wrapped uptime counter usually throws a time ahead.
    trust_start = end.is_null() | ((start >= UNKNOWN_UNTIL) & ((end < UNKNOWN_UNTIL) | (end > start)))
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


def tcp_flags(frame: pl.DataFrame, omits_ack: bool) -> pl.Expr:
    """From a column a flag, where the layout counts them. Packets that carry data imply ACK and PSH."""
    if omits_ack:
        has_data = pl.col("bytes") / pl.col("packets") > _LONGEST_SYN
        return pl.when(has_data).then(pl.col("tcp_flags") | (ACK | PSH)).otherwise("tcp_flags")
    counted = [
        (pl.col(name) > 0) * (1 << bit) for bit, name in enumerate(FLAG_FIELDS) if name in frame.columns
    ]
    if not counted:
        return pl.col("tcp_flags")
    return pl.when(pl.coalesce(counted).is_not_null()).then(pl.sum_horizontal(counted)).otherwise("tcp_flags")

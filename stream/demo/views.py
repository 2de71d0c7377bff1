"""The ways in which exporters write the same traffic."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from ..flows import ACK, SCHEMA, SECOND, SYN, TCP
from .network import between

_ENDS = ("high", "low", "port")
_COUNTERS = ("packets", "bytes", "reverse_packets", "reverse_bytes")
_OPTIONAL = ("src_port", "dst_port", "protocol", "tcp_flags", "duration", "start", *_COUNTERS)


@dataclass(frozen=True)
class View:
    lacks: tuple[str, ...] = ()  # columns
    one_way: bool = False
    sampling: int = 1  # one packet in so many is seen, and counted as so many
    tick: int = 1  # microseconds: the clock's resolution
    overhead: int = 0  # bytes counted for each packet, beyond its size at the IP layer
    muddled: bool = False  # the packets of a very short flow are all counted as replies

    @classmethod
    def drawn(cls, random: Generator) -> "View":
        identity = ("src_port", "dst_port", "protocol", "tcp_flags")
        choices = [(), ("tcp_flags",), identity, (*identity, "duration", *_COUNTERS), ("start",)]
        lacks = choices[random.choice(len(choices), p=[0.5, 0.12, 0.13, 0.22, 0.03])]
        detailed = "protocol" not in lacks
        return cls(
            lacks,
            one_way=detailed and random.random() < 0.3,
            sampling=int(between(random, 2, 100)) if detailed and random.random() < 0.15 else 1,
            tick=int(
                random.choice(
                    [1, SECOND, 60 * SECOND], p=[0.4, 0.1, 0.5] if "bytes" in lacks else [0.6, 0.3, 0.1]
                )
            ),
            overhead=int(random.choice([0, 0, 14, -40])),
            muddled=detailed and random.random() < 0.1,
        )

    @classmethod
    def of(cls, flows: pl.DataFrame) -> "View":
        """The view that real flows were written in, as far as they show it."""
        lacks = tuple(name for name in _OPTIONAL if not flows[name].count())
        ticks = (tick for tick in (60 * SECOND, SECOND, 1) if not (flows["start"] % tick).sum())
        return cls(lacks, one_way="packets" not in lacks and "reverse_packets" in lacks, tick=next(ticks))

    @property
    def bare(self) -> bool:
        return "protocol" in self.lacks and "bytes" in self.lacks

    def apply(self, random: Generator, flows: pl.DataFrame) -> pl.DataFrame:
        if self.sampling > 1:
            flows = self._sampled(random, flows)
        sizes = (
            (pl.col(f"{side}bytes") + pl.col(f"{side}packets").cast(pl.Int64) * self.overhead)
            .clip(0)
            .cast(pl.UInt64)
            .alias(f"{side}bytes")
            for side in ("", "reverse_")
        )
        flows = flows.with_columns(*sizes)
        if self.one_way or self.sampling > 1:
            flows = _split(flows)
        elif self.muddled:
            short = (pl.col("packets") <= 2) & (pl.col("protocol") == TCP)
            flows = flows.with_columns(
                pl.col("packets", "bytes") * ~short,
                *(pl.col(f"reverse_{name}") + pl.col(name) * short for name in ("packets", "bytes")),
            )
        return flows.with_columns(pl.col("start", "end") // self.tick * self.tick).with_columns(
            pl.lit(None, SCHEMA[name]).alias(name) for name in self.lacks
        )

    def _sampled(self, random: Generator, flows: pl.DataFrame) -> pl.DataFrame:
        for side in ("", "reverse_"):
            packets, octets = (
                flows[side + name].to_numpy().astype(np.int64) for name in ("packets", "bytes")
            )
            seen = random.binomial(packets, 1 / self.sampling) * self.sampling
            scaled = {f"{side}packets": seen, f"{side}bytes": seen * (octets // np.maximum(packets, 1))}
            flows = flows.with_columns(pl.Series(name, values, pl.UInt64) for name, values in scaled.items())
            if not side:  # of a long connection, the one packet seen is seldom the first
                missed = pl.Series(random.random(len(flows)) * packets > seen / self.sampling)
                midway = missed & (flows["tcp_flags"] & ACK > 0).fill_null(False)
                flows = flows.with_columns(flows["tcp_flags"].set(midway, ACK))
        return flows


def _split(flows: pl.DataFrame) -> pl.DataFrame:
    """A record for each direction in which something was sent."""
    replies = flows.with_columns(
        *(
            pl.col(f"{a}_{part}").alias(f"{b}_{part}")
            for part in _ENDS
            for a, b in (("src", "dst"), ("dst", "src"))
        ),
        start=pl.col("start") + 1000,
        end=pl.col("end") + 1000,
        packets=pl.col("reverse_packets"),
        bytes=pl.col("reverse_bytes"),
        tcp_flags=pl.when(pl.col("tcp_flags") != SYN).then("tcp_flags"),
        attack=pl.lit(False),
        label=pl.lit("benign"),
    )
    both = pl.concat([flows, replies]).filter(pl.col("packets") > 0)
    return both.with_columns(pl.lit(None, pl.UInt64).alias(name) for name in _COUNTERS[2:])

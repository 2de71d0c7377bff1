"""Benign jobs that are so like attacks that only a verdict can say they are not. Each lasts a minute."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from ..addresses import Addresses
from ..flows import ACK, RST, SYN, UDP
from .network import Network, local_addresses, make_flows, strangers


def _times(random: Generator, start: float, count: int) -> NDArray[np.float64]:
    return start + random.random(int(count * random.uniform(0.8, 1.2))) * 59


def _discovery(random: Generator, network: Network, host: Addresses, start: float) -> pl.DataFrame:
    """An inventory agent asks every address nearby."""
    ends = _times(random, start, 120)
    present = random.random(len(ends)) < 0.1
    targets = local_addresses(np.arange(len(ends)) + 250 * random.integers(8))
    return make_flows(
        random, ends, host, targets, 3702, protocol=UDP, packets=(2, present), sizes=(680, 1100), duration=0.5
    )


def _printer_search(random: Generator, network: Network, host: Addresses, start: float) -> pl.DataFrame:
    ends = _times(random, start, 200)
    present = random.random(len(ends)) < 0.15
    targets, flags = local_addresses(np.arange(len(ends))), np.where(present, SYN | RST | ACK, SYN)
    return make_flows(random, ends, host, targets, 9100, packets=(1, present), sizes=(52, 40), flags=flags)


def _cloud_backup(random: Generator, network: Network, host: Addresses, start: float) -> pl.DataFrame:
    ends = _times(random, start, 12)
    packets = random.integers(20_000, 30_000, len(ends))
    target = strangers(random, 1)[0]
    return make_flows(
        random, ends, host, target, 443, packets=(packets, packets // 2), sizes=(1400, 66), duration=8
    )


def _deployment(random: Generator, network: Network, host: Addresses, start: float) -> pl.DataFrame:
    """A tool that logs in afresh for each command."""
    ends = _times(random, start, 60)
    packets, target = random.integers(18, 24, len(ends)), network.servers.addresses[-1]
    return make_flows(
        random, ends, host, target, 22, packets=(packets, packets), sizes=(150, 200), duration=0.6
    )


LOOK_ALIKES: dict[str, Callable[[Generator, Network, Addresses, float], pl.DataFrame]] = {
    "discovery": _discovery,
    "printer_search": _printer_search,
    "cloud_backup": _cloud_backup,
    "deployment": _deployment,
}

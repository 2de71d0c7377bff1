"""Scenes: small networks, each with its own hosts, habits, attacks and way of writing records."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.random import Generator

from ..addresses import Addresses
from ..flows import SCHEMA, SECOND
from ..offline import graphs_of
from ..settings import PRIVATE_NETS, Windowing
from ..windows.graphs import Graphs
from .attacks import BRIEF, plan
from .background import background
from .habits import HABITS, browsing, office
from .network import Network, between, local_addresses, strangers
from .stage import Stage
from .views import View

_START = 1_767_600_000


@dataclass(frozen=True)
class Scene:
    flows: pl.DataFrame  # by end time, with a `label` column
    windowing: Windowing

    def graphs(self) -> Iterator[Graphs]:
        windows = graphs_of(iter([self.flows.select(SCHEMA.names())]), self.windowing)
        return (graphs for graphs in windows if isinstance(graphs, Graphs))


def planted(
    random: Generator,
    view: View,
    insiders: Addresses,
    targets: Addresses,
    kind: str,
    start: float,
    seconds: float,
) -> pl.DataFrame:
    """An attack's records. Where a one-minute window shows too little of it to tell, they have no label."""
    attack = plan(random, insiders, targets, kind, start, seconds)
    flows = view.apply(random, attack.flows(random, start, start + seconds)).sort("end")
    minute = pl.col("end") // (60 * SECOND)
    count = pl.col("attack").sum().over(minute)
    return flows.with_columns(
        attack=pl.when("attack").then(attack.label(count, minute.rank("dense"), view.bare)).otherwise(False)
    )


def _large_scene(random: Generator) -> Scene:
    """A few minutes of a network with hubs, and a flood from far more sources than elsewhere."""
    hosts, view = int(between(random, 500, 10_000)), View.drawn(random)
    network = Network.of(random, hosts)
    cast = network.clients.addresses, network.servers.addresses[:4]
    minutes = range(_START, _START + 240, 60)
    flood = plan(random, *cast, "spoofed_flood", minutes[random.integers(4)], 60)
    parts = [replace(flood, rate=between(random, 50, 500)).flows(random, _START, _START + 240)]
    parts += [flows for start in minutes for flows in background(random, network, 4 * hosts, start, 60)]
    parts = [view.apply(random, pl.concat(parts))]
    parts += [planted(random, view, *cast, kind, _START + random.uniform(0, 180), 60) for kind in BRIEF]
    return Scene(pl.concat(parts).sort("end"), Windowing())


def scene(*seed: int) -> Scene:
    random = np.random.default_rng(seed)
    if random.random() < 0.01:
        return _large_scene(random)
    hosts = int(between(random, 1, 150))
    minutes = int(between(random, 3, 150 if hosts < 15 else 30))
    if sleepy := random.random() < 0.06:  # most of a day of a few hosts that do little
        hosts, minutes = int(random.integers(1, 4)), int(between(random, 150, 600))
    servers = max(1, int(hosts * random.uniform(0.05, 0.3))) + random.integers(3)
    local = local_addresses(
        random.permutation((hosts + servers) * random.choice([1, 4, 20]))[: hosts + servers]
    )
    resolver = local[0] if random.random() < 0.6 else strangers(random, 1)[0]
    stage = Stage(random, local[servers:], local[:servers], resolver, _START, 60 * minutes)

    parts = list(
        browsing(stage, stage.clients, between(random, 0.03, 3 if hosts < 15 else 0.7) / (1 + 9 * sleepy))
    )
    parts += office(stage) if random.random() < 0.6 else ()
    for habit, usual in HABITS.items():
        # A long scene has few of the busiest habits, which keeps its size in bounds.
        for _ in range(random.poisson(usual if usual > 0.7 else usual * min(1, 15 / minutes))):
            parts += habit(stage)
    view = View.drawn(random)
    benign = view.apply(random, pl.concat(parts))
    # With nothing but addresses, a sudden crowd cannot be told from a flood.
    parts = [benign.with_columns(attack=pl.when((pl.col("label") != "crowd") | (not view.bare)).then(False))]

    for _ in range(random.poisson(1.5 + min(minutes, 150) / 12)):
        start = _START + random.uniform(-30, stage.seconds - 20)
        attack = str(random.choice([*BRIEF, *BRIEF[:2] * 2])), start, between(random, 5, 240)
        parts.append(planted(random, view, stage.clients, local, *attack))
    if minutes > 8 and random.random() < 0.5:
        start = _START + random.uniform(0, stage.seconds - 400)
        parts.append(
            planted(random, view, strangers(random, 1), local, "slow_flood", start, between(random, 400, 900))
        )
    if minutes > 20 and random.random() < 0.7:
        start = _START + random.uniform(0, stage.seconds - 900)
        parts.append(
            planted(random, view, strangers(random, 1), local, "slow_scan", start, between(random, 900, 3000))
        )
    if minutes > 45 and random.random() < 0.7:
        parts.append(
            planted(random, view, stage.clients, local, "beaconing", _START + random.uniform(620, 900), 6000)
        )
    flows = pl.concat(parts).filter(
        pl.col("end").is_between(_START * SECOND, (_START + 60 * minutes) * SECOND, "left")
    )
    # Many sites have public addresses, and do not say which are theirs.
    return Scene(flows.sort("end"), Windowing(local_nets=PRIVATE_NETS if random.random() < 0.7 else ()))

"""The traffic generator: a seed gives a network, its background and a schedule of attacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ..addresses import from_text, to_text
from ..records import as_records
from .attacks import KINDS, Attack, plan
from .background import background
from .look_alikes import LOOK_ALIKES
from .network import Network


@dataclass(frozen=True)
class Traffic:
    seed: int = 0
    minutes: int = 30
    hosts: int = 600
    flows_per_minute: int = 2500  # of background; attacks come on top
    attack_count: int = 6
    kinds: tuple[str, ...] = KINDS[:6]  # they take turns
    look_alike: str | None = None  # a benign job that another client runs every third minute
    start: int = 1_767_600_000  # 2026-01-05 08:00 UTC

    @cached_property
    def network(self) -> Network:
        return Network.of(np.random.default_rng([self.seed, 0]), self.hosts)

    @cached_property
    def attacks(self) -> list[Attack]:
        """Spread evenly over the time, each from a whole minute and for one to six."""
        random = np.random.default_rng([self.seed, 1])
        attacks = []
        for index in range(self.attack_count):
            minute = int((index + 0.5) / self.attack_count * self.minutes)
            minutes = min(int(random.integers(1, 7)), self.minutes - minute)
            hosts = self.network.clients.addresses[:-1], self.network.servers.addresses
            kind = self.kinds[index % len(self.kinds)]
            attacks.append(plan(random, *hosts, kind, self.start + 60 * minute, 60 * minutes, (0.2, 0.6)))
        return attacks

    @cached_property
    def named(self) -> dict[str, str]:
        """The nodes that alerts should name, and their attacks' kinds."""
        return {attack.node: attack.kind for attack in self.attacks}

    @cached_property
    def look_alikes(self) -> dict[int, str]:
        """The client that runs the job, by the start of each minute in which one does."""
        starts = range(self.start + 60, self.start + 60 * self.minutes, 180) if self.look_alike else ()
        clients = np.random.default_rng([self.seed, 3]).permutation(self.network.clients.addresses[:-1])
        return dict(
            zip(starts, (host for host in map(to_text, clients) if host not in self.named), strict=False)
        )

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """Each minute's flows by end time, with the attack's name or `benign` in a `label` column."""
        random = np.random.default_rng([self.seed, 2])
        for start in range(self.start, self.start + 60 * self.minutes, 60):
            parts = list(background(random, self.network, self.flows_per_minute, start, 60))
            parts += [
                attack.flows(random, start, start + 60)
                for attack in self.attacks
                if attack.start <= start < attack.start + attack.seconds
            ]
            if self.look_alike and start in self.look_alikes:
                parts.append(
                    LOOK_ALIKES[self.look_alike](
                        random, self.network, from_text(self.look_alikes[start]), start
                    )
                )
            yield pl.concat(parts).sort("end", maintain_order=True)

    def write(self, path: Path) -> Path:
        """As JSON lines in our own layout."""
        with path.open("wb") as file:
            for flows in self:
                as_records(flows).write_ndjson(file)
        return path

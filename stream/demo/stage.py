"""The hosts, the stretch of time and the random draws that the actors of a scene share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from ..addresses import Addresses
from .background import sessions
from .network import between, remote_addresses

Times = NDArray[np.float64]


@dataclass(frozen=True)
class Stage:
    """Where and when a scene plays."""

    random: Generator
    clients: Addresses
    servers: Addresses
    resolver: Addresses
    start: float
    seconds: float

    def times(self, per_minute: float, throughout: bool = True) -> Times:
        """At random, over the whole scene or over a stretch of it."""
        start, seconds = (self.start, self.seconds) if throughout else self.stretch()
        return start + self.random.random(self.random.poisson(per_minute * seconds / 60) + 1) * seconds

    def stretch(self, most: float = 900) -> tuple[float, float]:
        return self.start + self.random.random() * self.seconds, between(self.random, 40, most)

    def client(self) -> Addresses:
        return self._one(self.clients)

    def server(self) -> Addresses:
        return self._one(self.servers)

    def _one(self, addresses: Addresses) -> Addresses:
        address: Addresses = addresses[self.random.integers(len(addresses))]
        return address

    def sites(self, numbers: NDArray[Any]) -> Addresses:
        """Remote servers. Those with neighbouring numbers share a prefix, as a provider's do."""
        addresses = remote_addresses(numbers // 6)
        addresses[:, 1] ^= (numbers % 6).astype(np.uint64)
        return addresses

    def sessions(self, ends: Times, source: Addresses, destination: Addresses, services: Any) -> pl.DataFrame:
        """With this actor's own sizes and share of failures."""
        random = self.random
        scale = [
            1,
            1,
            between(random, 0.5, 3),
            between(random, 0.6, 2),
            between(random, 0.3, 1.4),
            between(random, 0.05, 30),
        ]
        services = np.broadcast_to(services, (len(ends), 6))
        services = np.where(services[:, 2:3] > 1, services * scale, services)
        return sessions(random, ends, source, destination, services, between(random, 0.002, 0.12))

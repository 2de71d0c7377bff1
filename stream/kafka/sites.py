"""Gives each site its partition, the same for every intake and for good.

A hash would often put a handful of sites on one partition. So the first sites take turns instead, in the
order in which they were claimed in the `setup` topic. Once there are many, a hash spreads the rest well.
"""

import zlib
from collections.abc import Iterable
from uuid import uuid4

import orjson
from aiokafka import TopicPartition

from .clients import Publisher, consumer
from .cluster import Cluster
from .wire import Message

_TAKING_TURNS = 256


class Placement:
    def __init__(self, cluster: Cluster, publisher: Publisher) -> None:
        self._cluster = cluster
        self._publisher = publisher
        self._turns: dict[str, int] = {}

    async def partitions(self, sites: Iterable[str]) -> dict[str, int]:
        sites = sorted(set(sites))
        if self._unclaimed(sites):
            await self._read_claims()
        if new := self._unclaimed(sites):
            # Keys are unique, so that compaction never removes a claim or changes their order.
            claims = (orjson.dumps({"format_version": 1, "site": site}) for site in new)
            await self._publisher.publish(Message("setup", 0, uuid4().bytes, claim) for claim in claims)
            await self._read_claims()
        return {
            site: self._turns.get(site, zlib.crc32(site.encode())) % self._cluster.partitions
            for site in sites
        }

    def _unclaimed(self, sites: list[str]) -> list[str]:
        return [site for site in sites if site not in self._turns] if len(self._turns) < _TAKING_TURNS else []

    async def _read_claims(self) -> None:
        partition = TopicPartition(self._cluster.topic("setup"), 0)
        async with consumer(self._cluster, fetch_max_wait_ms=20) as reader:
            reader.assign([partition])
            end = (await reader.end_offsets([partition]))[partition]
            while await reader.position(partition) < end:
                site = orjson.loads((await reader.getone()).value).get("site")
                if site is not None and len(self._turns) < _TAKING_TURNS:
                    self._turns.setdefault(site, len(self._turns))

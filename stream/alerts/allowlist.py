"""The addresses, prefixes and devices that are not to be named."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..addresses import Addresses, as_bits, from_text, masked, network_of, pack, sortable
from .kinds import KINDS

FOR_EVER = np.iinfo(np.int64).max
MOST_RULES = 10_000


@dataclass(frozen=True)
class Rule:
    node: str  # an address or prefix in its shortest form, or a device's name
    kind: str | None = None  # None: every kind
    until: int | None = None  # microseconds; it holds for the windows that begin before
    site: str | None = None  # None: every site
    note: str = ""

    @property
    def key(self) -> tuple[str, str | None, str | None]:
        """A later rule with the same key replaces this one."""
        return self.node, self.kind, self.site


def shortest(node: str) -> str:
    """An address or prefix in one spelling. Any other text is a device's name."""
    network = network_of(node)
    if network is None:
        return node.strip()
    return str(network.network_address if network.num_addresses == 1 else network)


class Allowlist:
    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.rules = list(rules)
        # Rules of one site, kind and prefix length are looked up together.
        alike: dict[tuple[str | None, str | None, int], dict[int, int]] = defaultdict(dict)
        for rule in self.rules:
            if network := network_of(rule.node):
                base, bits = as_bits(network)
                alike[rule.site, rule.kind, bits][base] = rule.until or FOR_EVER
        self._tables = {
            key: (
                sortable(np.array([divmod(base, 1 << 64) for base in sorted(own)], np.uint64)),
                np.array([own[base] for base in sorted(own)]),
            )
            for key, own in alike.items()
        }

    def covers(
        self,
        site: str,
        addresses: Addresses,
        kinds: NDArray[np.intp],
        starts: NDArray[np.int64],
        bits: int = 128,
    ) -> NDArray[np.bool_]:
        """For each address, or prefix of so many bits, with its alert's kind and its window's start."""
        covered = np.zeros(len(addresses), bool)
        for (own_site, kind, length), (bases, ends) in self._tables.items():
            if own_site in (None, site) and length <= bits:
                keys = sortable(masked(addresses, length))
                place = np.searchsorted(bases, keys).clip(max=len(bases) - 1)
                holds = (bases[place] == keys) & (starts < ends[place])
                covered |= holds if kind is None else holds & (kinds == KINDS.index(kind))
        return covered

    def covers_device(self, site: str, name: str, kind: str, start: int) -> bool:
        """An exporter is often named by its address. A rule on a device covers its ports."""
        if pack(host := name.partition("/")[0]):
            return bool(
                self.covers(site, from_text(host)[None], np.array([KINDS.index(kind)]), np.array([start]))[0]
            )
        return any(
            f"{name}/".casefold().startswith(f"{rule.node}/".casefold())
            and rule.site in (None, site)
            and rule.kind in (None, kind)
            and start < (rule.until or FOR_EVER)
            for rule in self.rules
        )

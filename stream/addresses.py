"""Addresses as arrays: [count, 2] of uint64, the high and low half of the IPv6 form."""

import re
import socket
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_network

import numpy as np
from numpy.typing import NDArray

Addresses = NDArray[np.uint64]
Network = IPv4Network | IPv6Network

IPV4_PREFIX = 0xFFFF << 32
_PADDING = re.compile(r"(?<![0-9a-fA-F])0+(?=\d+(?:\.|$))")
_NOT_HOSTS = [
    ip_network(net) for net in ("0.0.0.0/32", "224.0.0.0/4", "255.255.255.255/32", "::/128", "ff00::/8")
]


def pack(text: str) -> bytes | None:
    """The 16 bytes of an address in any usual spelling, or None if it is not one."""
    text = text.strip().strip("[]").partition("%")[0]
    if "." in text and len(text) < 100:  # the search for padding is quadratic
        text = _PADDING.sub("", text if ":" in text else f"::ffff:{text}")
    try:
        return socket.inet_pton(socket.AF_INET6, text)
    except (OSError, ValueError):
        return None


def from_text(text: str) -> Addresses:
    """One address, which must be sound."""
    return np.frombuffer(pack(text) or b"", ">u8").astype(np.uint64)


def to_text(address: Addresses) -> str:
    """One address, in its shortest form."""
    parsed = IPv6Address(int(address[0]) << 64 | int(address[1]))
    return str(parsed.ipv4_mapped or parsed)


def sortable(addresses: Addresses) -> NDArray[np.bytes_]:
    """One 16-byte string an address, for numpy's sorting and searching."""
    return np.ascontiguousarray(addresses, dtype=">u8").view("S16").ravel()


def prefixes(addresses: Addresses) -> Addresses:
    """Each address's /24, or its /64 if it is IPv6."""
    low = np.where(addresses[:, 0] == 0, addresses[:, 1] >> 8 << 8, np.uint64(0))
    return np.stack([addresses[:, 0], low], 1)


def prefix_text(address: Addresses) -> str:
    return to_text(prefixes(address[None])[0]) + ("/64" if address[0] else "/24")


def network_of(text: str) -> Network | None:
    """An address or a prefix in any usual spelling, or None if it is neither."""
    address, slash, length = text.partition("/")
    if (packed := pack(address)) is None:
        return None
    parsed = IPv6Address(packed)
    try:
        return ip_network(f"{parsed.ipv4_mapped or parsed}{slash}{length.strip()}", strict=False)
    except ValueError:
        return None


def is_meant_as_address(text: str) -> bool:
    """Whether text that is no address or prefix is a slip for one, and not a device's name."""
    return bool(
        re.fullmatch(r"|[\d*-]*\.[\d.*-]*(/\d*)?|[\da-fA-F]*:[\da-fA-F]*:[\w:./]*(?<![g-zG-Z])", text)
    )


@lru_cache(1024)
def as_bits(network: Network) -> tuple[int, int]:
    """Its first address and its length, in their IPv6 form."""
    base = int(network.network_address) | (IPV4_PREFIX if network.version == 4 else 0)
    return base, network.prefixlen + 128 - network.max_prefixlen


def masked(addresses: Addresses, bits: int) -> Addresses:
    kept: Addresses = addresses & np.array(divmod((1 << 128) - (1 << 128 - bits), 1 << 64), np.uint64)
    return kept


def within(addresses: Addresses, networks: Iterable[Network]) -> NDArray[np.bool_]:
    found = np.zeros(len(addresses), bool)
    high, low = np.ascontiguousarray(addresses.T)
    for base, bits in map(as_bits, networks):
        first, last = divmod(base, 1 << 64), divmod(base + (1 << 128 - bits) - 1, 1 << 64)
        found |= (high >= first[0]) & (high <= last[0]) & (low >= first[1]) & (low <= last[1])
    return found


def is_host(addresses: Addresses) -> NDArray[np.bool_]:
    """False for broadcast, multicast and unspecified addresses, which are never blamed."""
    return ~within(addresses, _NOT_HOSTS)

"""Reads the values of options, whether they come as text or from a TOML file."""

import re
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import click

_SECONDS = {"ms": 0.001, "": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


class Parsed(click.ParamType):
    """An option's type, from a function whose ValueError says what is wrong."""

    name = "text"

    def __init__(self, parse: Callable[[Any], Any]) -> None:
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def duration(value: Any) -> float:
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", str(value).lower())
    if not match or match[2] not in _SECONDS:
        raise ValueError(f"{value!r} is not a duration such as 30s, 10m or 1h")
    return float(match[1]) * _SECONDS[match[2]]


def text(value: Any) -> str:
    """Bytes of an argument that are not UTF-8 become question marks."""
    return str(value).encode(errors="replace").decode()


def words(value: Any) -> tuple[str, ...]:
    """A list, or text with commas."""
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    return tuple(str(item).strip() for item in items if str(item).strip())


def networks(value: Any) -> tuple[IPv4Network | IPv6Network, ...]:
    return tuple(ip_network(word, strict=False) for word in words(value))


def mapping(value: Any) -> dict[str, str]:
    """A table, or text such as `a=b,c=d`."""
    if isinstance(value, dict):
        return {str(key): str(item) for key, item in value.items()}
    pairs = [word.rpartition("=") for word in words(value)]
    if not all(key and item for key, _, item in pairs):
        raise ValueError(f"{value!r} is not a list such as name=value,name=value")
    return {key.strip(): item.strip() for key, _, item in pairs}


def topology(value: Any) -> tuple[tuple[str, str], ...]:
    from ..readers.telemetry import read_topology

    return read_topology(Path(str(value)).expanduser())


def limits(value: Any) -> dict[str, float]:
    from ..optical.features import LIMITS

    given = {name.lower(): float(number) for name, number in mapping(value).items()}
    if set(given) - set(LIMITS) or min(given.get(name, 1) for name in ("ber", "drift")) <= 0:
        raise ValueError(f"the limits are {', '.join(LIMITS)}, and ber and drift must be above 0")
    return given


def timezone(value: Any) -> str:
    try:
        return ZoneInfo(str(value)).key
    except (KeyError, ValueError, OSError):
        for name in available_timezones():
            if name.casefold() == str(value).casefold():
                return name
        raise ValueError(f"{value!r} is not a time zone such as UTC or Europe/Prague") from None


def speed(value: Any) -> float:
    if str(value).lower() == "max":
        return float("inf")
    if not re.fullmatch(r"\d*\.?\d+x?", str(value)) or not float(str(value).rstrip("x")):
        raise ValueError(f"{value!r} is not a number above 0, or max")
    return float(str(value).rstrip("x"))


def share(value: Any) -> float:
    match = re.fullmatch(r"\s*(\d*\.?\d+)\s*(%?)\s*", str(value))
    if not match or not 0 < (number := float(match[1]) / (100 if match[2] else 1)) <= 1:
        raise ValueError(f"{value!r} is not a share such as 1% or 0.01")
    return number


def topic(value: Any) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", str(value)):
        raise ValueError(f"{value!r} may hold only letters, digits, '.', '_' and '-', and at most 200")
    return str(value)


def topics(value: Any) -> tuple[str, ...]:
    return tuple(map(topic, words(value)))


def brokers(value: Any) -> tuple[str, ...]:
    found = words(value)
    if not found or not all(re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", word) for word in found):
        raise ValueError(f"{value!r} is not HOST:PORT, or several of them with commas")
    return found

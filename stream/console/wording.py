"""Incidents, times and amounts in words."""

import re

from ..flows import SECOND, iso_time
from .index import Incident

_DID = {
    "horizontal_scan": "{} scanned many hosts",
    "vertical_scan": "{} scanned many ports",
    "flood": "{} sent a flood",
    "brute_force": "{} tried to log in again and again",
    "beaconing": "{} called a new remote host at an even pace",
    "exfiltration": "{} uploaded a lot of data",
    "exporter_silent": "Exporter {} stopped sending flows",
    "device_silent": "{} stopped reporting",
    "loss_of_signal": "Light was lost at {}",
    "added_loss": "Light grew weaker at {}",
    "excess_power": "Light grew stronger at {}",
    "degradation": "Signal quality fell at {}",
    "past_limit": "{} drifted past a limit",
}
_END_OF_9999 = 253_402_300_799 * SECOND
_PROTOCOLS = {1: "ICMP", 6: "TCP", 17: "UDP", 58: "ICMPv6", 132: "SCTP"}


def headline(incident: Incident) -> str:
    if incident.role == "target":
        return f"{incident.node} was " + ("flooded" if incident.kind == "flood" else "attacked by many hosts")
    return _DID.get(incident.kind, "{} behaved unusually").format(incident.node)


def kind(name: str) -> str:
    return name.replace("_", " ").capitalize()


def measured(words: str) -> str:
    """A feature's words follow its value in a sentence. These can stand alone."""
    if not words.startswith("of "):
        return words
    return "share " + re.sub(r" (?=(were|got|never|closed|are|had) )", " that ", words, count=1)


def sentence(summary: str) -> str:
    """With its times as the rest of the page writes them."""
    return re.sub(r"(\d{4}-\d\d-\d\d)T([\d:]{8})(\.\d+)?Z", r"\1 \2", summary)


def moment(microseconds: int) -> str:
    """In UTC, to the second."""
    return iso_time(min(microseconds, _END_OF_9999))[:19].replace("T", " ")


def span(microseconds: float) -> str:
    seconds = microseconds / SECOND
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= length * (1 if unit == "min" else 2):
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"


def number(value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def protocol(code: int | None) -> str:
    return "" if code is None else _PROTOCOLS.get(code, str(code))


def endpoint(address: str, port: int | None) -> str:
    return address if port is None else f"[{address}]:{port}" if ":" in address else f"{address}:{port}"

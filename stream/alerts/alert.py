"""The alert, as users read it."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal

Status = Literal["open", "update", "closed"]
Role = Literal["source", "target", "device", "record"]


@dataclass(frozen=True)
class Alert:
    id: str
    incident: str
    status: Status
    site: str
    node: str
    role: Role
    kind: str
    score: float
    window_start: str
    window_end: str
    model: str
    evidence: dict[str, Any]
    technique: str | None = None  # of MITRE ATT&CK


def identifier(site: str, node: str, role: Role, status: str, window_start: int) -> str:
    """The same wherever and however often the window is scored."""
    return sha256(f"{site}\n{node}\n{role}\n{status}\n{window_start}".encode()).hexdigest()[:16]

"""The alert, as users read it. Its published JSON Schema is generated from this type."""

import re
from dataclasses import dataclass, field, fields
from datetime import datetime
from hashlib import sha256
from typing import Any, Literal, get_args

import orjson

Status = Literal["open", "update", "closed"]
Role = Literal["source", "target", "device", "record"]

IDENTIFIER = re.compile("^[0-9a-f]{16}$")
_ID = {"pattern": IDENTIFIER.pattern}
_TIME = {"json_schema_extra": {"format": "date-time"}}
_SUMMARY = {"json_schema_extra": {"required": ["summary"], "properties": {"summary": {"type": "string"}}}}


@dataclass(frozen=True)
class Alert:
    """News of an incident: that it has opened, goes on, or has closed."""

    id: str = field(metadata=_ID)
    """A repeat of this alert has the same one."""
    incident: str = field(metadata=_ID)
    """Shared by all alerts of one incident."""
    status: Status
    site: str
    node: str
    """An address, a prefix, an exporter's or a device's name, or a table's `record N`."""
    role: Role
    kind: str
    """Such as `horizontal_scan` or `loss_of_signal`. Later releases may add kinds."""
    score: float = field(metadata={"ge": 0, "le": 1})
    """When the incident closes, its highest."""
    window_start: str = field(metadata=_TIME)
    window_end: str = field(metadata=_TIME)
    model: str
    """The model's name, a digest of its file."""
    evidence: dict[str, Any] = field(metadata=_SUMMARY)
    """`summary` is one sentence. The other keys depend on the kind, and later releases may add some."""
    technique: str | None = None
    """Of MITRE ATT&CK."""


_NAMES = [field.name for field in fields(Alert)]
_TEXTS = [field.name for field in fields(Alert) if field.type is str]
_STATUSES, _ROLES = get_args(Status), get_args(Role)


def from_json(value: bytes | None) -> Alert:
    """Raises ValueError: anyone may have written to the topic. Fields of a later release are left out."""
    try:
        given = orjson.loads(value or b"")
        alert = Alert(**{name: given[name] for name in _NAMES if name in given})
        if (
            all(type(given[name]) is str for name in _TEXTS)
            and IDENTIFIER.fullmatch(alert.id)
            and alert.status in _STATUSES
            and alert.role in _ROLES
            and 0 <= alert.score <= 1
            and datetime.fromisoformat(alert.window_start).tzinfo
            and datetime.fromisoformat(alert.window_end).tzinfo
            and isinstance(alert.evidence["summary"], str)
            and isinstance(alert.technique, str | None)
        ):
            return alert
    except (TypeError, KeyError):
        pass
    raise ValueError("a field is missing or of the wrong type")


def identifier(site: str, node: str, role: Role, status: str, window_start: int) -> str:
    """The same wherever and however often the window is scored."""
    return sha256(f"{site}\n{node}\n{role}\n{status}\n{window_start}".encode()).hexdigest()[:16]

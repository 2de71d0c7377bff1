"""The verdict as it is sent. Its published JSON Schema is generated from this type."""

from dataclasses import dataclass, field
from typing import Literal

from ..alerts.alert import IDENTIFIER

Time = float | str  # epoch seconds, or ISO 8601 with a zone
_TIME = {"json_schema_extra": {"format": "date-time", "minimum": 0, "exclusiveMaximum": 1e11}}
SUBJECTS = (("id",), ("node", "start", "end"))  # a message needs all the fields of one of these


@dataclass(frozen=True)
class VerdictMessage:
    """A verdict on an alert or an incident, by `id`, or else on a `node` from `start` to `end`."""

    verdict: Literal["attack", "benign", "none"]
    """`none` takes a verdict back."""
    id: str | None = field(default=None, metadata={"pattern": IDENTIFIER.pattern})
    """An alert's or an incident's."""
    node: str | None = field(default=None, metadata={"min_length": 1})
    """An address or a device's name."""
    site: str | None = None
    """The node's, if not `default`."""
    start: Time | None = field(default=None, metadata=_TIME)
    """Epoch seconds, or ISO 8601 with a zone."""
    end: Time | None = field(default=None, metadata=_TIME)
    """Not before `start`."""
    time: Time | None = field(default=None, metadata=_TIME)
    """When it was given. By default, the message's time."""
    note: str | None = None
    format_version: Literal[1] = 1

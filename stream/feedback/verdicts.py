"""The verdict message, which `feedback` writes and other systems may send."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import orjson

from ..addresses import is_meant_as_address, network_of
from ..alerts.alert import IDENTIFIER
from ..flows import DEFAULT_SITE, EPOCH, SECOND
from .message import VerdictMessage
from .store import Entry

FORMAT_VERSION = VerdictMessage.format_version
MEANINGS = {"attack": True, "benign": False, "none": None}  # "none" takes a verdict back
LARGEST = 1 << 16  # bytes


@dataclass(frozen=True)
class Verdict:
    """On an alert or incident by its `id`, or else on a host or device over a stretch of time."""

    attack: bool | None
    time: int  # microseconds, when it was given
    id: str = ""
    node: str = ""
    site: str = DEFAULT_SITE
    start: int = 0
    end: int = 0
    note: str = field(default="", compare=False)

    @property
    def subject(self) -> tuple[str, str, str, int, int]:
        return self.id, self.node, self.site, self.start, self.end


def to_message(**fields: Any) -> bytes:
    return orjson.dumps({k: v for k, v in vars(VerdictMessage(**fields)).items() if v not in (None, "")})


def from_message(value: bytes, written: int = 0) -> Verdict:
    """Raises ValueError with the cause. `written` is when the message was, in milliseconds."""
    try:
        fields = orjson.loads(value) if len(value) <= LARGEST else None
    except orjson.JSONDecodeError:
        fields = None
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object of at most 64 KB")
    if fields.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(
            f"it has format {fields['format_version']!r:.20}, and this release reads {FORMAT_VERSION}"
        )
    word, identifier, node = (
        str(fields.get(name) or "").strip().lower() for name in ("verdict", "id", "node")
    )
    if word not in MEANINGS:
        raise ValueError(f"the verdict {word!r:.40} is not attack, benign or none")
    time = _time(fields, "time") if fields.get("time") else written * 1000
    note = str(fields.get("note") or "")
    if identifier:
        if not IDENTIFIER.fullmatch(identifier):
            raise ValueError(
                f"{identifier!r:.40} is not an alert's or incident's id, which has 16 hex digits"
            )
        return Verdict(MEANINGS[word], time, identifier, note=note)
    host = None if "/" in node else network_of(node)  # a slash comes before a device's port
    if not host and "/" not in node and is_meant_as_address(node):
        raise ValueError(f"{node!r:.60} is not an address" if node else "it has neither an id nor a node")
    start, end = _time(fields, "start"), _time(fields, "end")
    if end < start:
        raise ValueError("its end is before its start")
    return Verdict(
        MEANINGS[word],
        time,
        "",
        str(host[0]) if host else node[:100],
        str(fields.get("site") or DEFAULT_SITE),
        start,
        end,
        note,
    )


def _time(fields: dict[str, Any], name: str) -> int:
    value = fields.get(name)
    try:
        if isinstance(value, int | float) and 0 <= value < 1e11:
            return round(value * SECOND)
        return (datetime.fromisoformat(value) - EPOCH) // timedelta(microseconds=1)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise ValueError(
            f"its {name}, {value!r:.40}, is neither epoch seconds nor ISO 8601 with a zone"
        ) from None


def standing(entries: Iterable[Entry]) -> tuple[list[Verdict], list[str]]:
    """The latest verdict on each subject, oldest first, and what is wrong with each malformed one."""
    verdicts, faults = [], []
    for entry in entries:
        try:
            verdicts.append(from_message(entry.value, entry.time))
        except ValueError as error:
            faults.append(f"verdict {entry.place} is malformed: {error}")
    verdicts.sort(key=lambda verdict: verdict.time)
    latest = {verdict.subject: index for index, verdict in enumerate(verdicts)}
    return [verdicts[index] for index in sorted(latest.values())], faults

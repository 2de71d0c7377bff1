"""The allowlist as a log of additions and removals."""

import logging
from collections.abc import Iterable
from dataclasses import asdict

import orjson

from ..alerts.allowlist import Rule
from ..alerts.kinds import KINDS
from .store import Entry

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


def to_message(rule: Rule, remove: bool = False) -> bytes:
    return orjson.dumps({"format_version": FORMAT_VERSION, "remove": remove, "rule": asdict(rule)})


class Rules:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.standing: dict[object, Rule] = {}
        for entry in entries:
            self.take(entry)

    def take(self, entry: Entry) -> None:
        try:
            fields = orjson.loads(entry.value)
            rule, remove = Rule(**fields["rule"]), fields["remove"]
            sound = (
                isinstance(rule.node, str)
                and isinstance(rule.site, str | None)
                and rule.kind in (None, *KINDS)
            )
            sound &= fields["format_version"] == FORMAT_VERSION and isinstance(rule.note, str)
            sound &= rule.until is None or (type(rule.until) is int and 0 <= rule.until < 2**62)
        except (ValueError, TypeError, KeyError):
            sound = False
        if not sound:
            log.warning("entry %d of the allowlist cannot be read, and is ignored", entry.place)
        elif remove:
            self.standing.pop(rule.key, None)
        else:
            self.standing[rule.key] = rule

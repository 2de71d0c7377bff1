"""The allowlist as a log of additions and removals."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

import orjson

from ..addresses import is_meant_as_address, network_of, pack
from ..alerts.allowlist import MOST_RULES, Rule, shortest
from ..alerts.kinds import KINDS
from ..errors import FlowprismError
from .store import Entry, Store

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
LONGEST_NOTE = 200


def read_node(text: str) -> str:
    """What a rule is on, as people type it. Raises ValueError for a slip in an address."""
    text = text.strip()
    if not (network := network_of(text)) and is_meant_as_address(text):
        raise ValueError(f"{text!r} is not an address, or a prefix such as 10.1.0.0/16")
    if network and pack(text.partition("/")[0]) != pack(str(network[0])):
        raise ValueError(f"{text!r} does not begin a prefix; give the address alone, or {network}")
    return shortest(text)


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

    def add(self, store: Store, rules: Sequence[Rule]) -> list[Rule]:
        """Write them to the store whose log this has read. Returns them as they were written."""
        if len(self.standing.keys() | {rule.key for rule in rules}) > MOST_RULES:
            raise FlowprismError(
                f"the allowlist holds at most {MOST_RULES:,} rules; remove some, or use prefixes"
            )
        written = [replace(rule, note=rule.note[:LONGEST_NOTE]) for rule in rules]
        store.append("allowlist", map(to_message, written))
        return written

    def remove(self, store: Store, rules: Sequence[Rule]) -> None:
        store.append("allowlist", [to_message(rule, remove=True) for rule in rules])

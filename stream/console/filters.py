"""Which incidents a list shows, from the fields of its form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

from ..addresses import as_bits, is_meant_as_address, network_of
from ..errors import FlowprismError
from ..flows import from_iso

_LONGEST = 200  # characters of a field
STATUSES = {"open": "open", "closed": "NOT open"}
VERDICTS = {"unjudged": "attack IS NULL", "attack": "attack", "benign": "NOT attack"}
ORDERS = {"": "attack IS NOT NULL, open DESC, round(score, 2) DESC, last DESC, id", "newest": "last DESC, id"}


def bounds(node: str) -> tuple[bytes, bytes] | None:
    """The first and the last address of an address or a prefix, as bytes that sort."""
    if not (network := network_of(node)):
        return None
    base, bits = as_bits(network)
    return base.to_bytes(16), (base | (1 << 128 - bits) - 1).to_bytes(16)


@dataclass(frozen=True)
class Filters:
    """As they were typed. An empty one lets everything through."""

    node: str = ""
    site: str = ""
    kind: str = ""
    status: str = ""
    verdict: str = ""
    since: str = ""
    until: str = ""
    order: str = ""

    @classmethod
    def of(cls, form: Mapping[str, str]) -> "Filters":
        return cls(**{field.name: form.get(field.name, "")[:_LONGEST] for field in fields(cls)})

    @property
    def given(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    def sql(self) -> tuple[str, list[object]]:
        """A WHERE clause and its values. What was typed is only ever a value."""
        terms: list[tuple[str, list[object]]] = [("1", [])]
        if node := self.node.strip():
            terms.append(_node(node))
        terms += [(f"{name} = ?", [self.given[name]]) for name in ("site", "kind") if name in self.given]
        for name, choices in (("status", STATUSES), ("verdict", VERDICTS)):
            terms += [(_choice(self.given[name], choices), [])] if name in self.given else []
        for text, term in ((self.since, "last > ?"), (self.until, "first <= ?")):
            terms += [(term, [_time(text)])] if text else []
        return " AND ".join(term for term, _ in terms), [value for _, values in terms for value in values]

    @property
    def ordering(self) -> str:
        return _choice(self.order, ORDERS)


def _node(text: str) -> tuple[str, list[object]]:
    if found := bounds(text):
        return "high >= ? AND low <= ?", [*found]
    if is_meant_as_address(text):
        raise FlowprismError(f"{text!r} is not an address, or a prefix such as 10.1.0.0/16")
    term = "(instr(folded, ?) OR id = ? OR id = (SELECT incident FROM alerts WHERE alerts.id = ?))"
    return term, [text.casefold()] * 3


def _choice(word: str, choices: Mapping[str, str]) -> str:
    if word not in choices:
        raise FlowprismError(f"{word!r} is not one of {', '.join(filter(None, choices))}")
    return choices[word]


def _time(text: str) -> int:
    try:
        return from_iso(text)
    except ValueError:
        raise FlowprismError(f"{text!r} is not a time such as 2026-01-05T08:30") from None

"""Accounts for every record that is read."""

import logging
from collections import Counter
from collections.abc import Mapping

from ..plurals import counted
from .layout import Binding
from .parsed import Parsed

log = logging.getLogger(__name__)

_SHOWN = 10  # bad rows of each reason that are named one by one


def quoted(text: str | None) -> str:
    """A bad cell or line, to follow its reason."""
    return f": {text!r:.120}" if text else ""


def in_words(flows: int, dropped: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    return counted(flows, "flow") + (f" (skipped: {reasons})" if reasons else "")


class Tally:
    def __init__(self) -> None:
        self.flows = 0
        self.skipped: Counter[str] = Counter()  # sound records that are not flows
        self.rejected: Counter[str] = Counter()
        self.examples: list[tuple[str, str, str]] = []  # of the rejected: where, why, and the text
        self.bindings: dict[str, Binding] = {}  # by layout name

    def add(self, source: str, parsed: Parsed) -> None:
        self.flows += len(parsed.flows)
        if parsed.binding:
            self.bindings.setdefault(parsed.binding.layout.name, parsed.binding)
        for (reason, rejected), rows in parsed.dropped.group_by("reason", "rejected", maintain_order=True):
            if rejected:
                for row, _, text, _ in rows.head(max(0, _SHOWN - self.rejected[reason])).rows():
                    log.warning("%s, line %d: skipped, %s%s", source, row, reason, quoted(text))
                    self.examples.append((f"{source}, line {row}", reason, (text or "")[:300]))
            (self.rejected if rejected else self.skipped)[reason] += len(rows)

    @property
    def dropped(self) -> dict[str, int]:
        return dict((self.skipped + self.rejected).most_common())

    def __str__(self) -> str:
        return in_words(self.flows, self.dropped)

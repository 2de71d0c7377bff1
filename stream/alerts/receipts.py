"""What has become of each alert that a forwarder has met.

A position alone would not do: a worker repeats alerts after a crash, `detect` writes them again at the end of
the store, and a topic that is made again starts at offset 0. So each alert gets a receipt, by its id.
"""

import logging
import sqlite3
from collections.abc import Iterable
from typing import Literal

import orjson

from ..errors import FlowprismError
from ..feedback.store import Store

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
Outcome = Literal["sent", "refused", "passed", "began"]  # "passed" were there before the forwarder "began"


class Receipts:
    """Those of one name. They are looked up in a temporary database, which spills to disk."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._version = FORMAT_VERSION  # the latest that was met
        self._known = sqlite3.connect("")
        self._known.execute("CREATE TABLE receipts (id TEXT PRIMARY KEY, outcome TEXT) WITHOUT ROWID")
        self._learn(filter(None, (self._own(entry.value) for entry in store.read("forwarded"))))
        if self._version > FORMAT_VERSION:
            raise FlowprismError(
                f"the forwarder's receipts have format {self._version}, and this release reads "
                f"{FORMAT_VERSION}; upgrade it"
            )

    def close(self) -> None:
        self._known.close()

    def _own(self, value: bytes) -> tuple[str, str] | None:
        try:
            receipt = orjson.loads(value)
            self._version = max(self._version, receipt["format_version"])
            return (str(receipt["id"]), str(receipt["outcome"])) if receipt["name"] == self._name else None
        except (orjson.JSONDecodeError, KeyError, TypeError):
            log.warning("this is not a receipt: %.80r", value)
            return None

    def _learn(self, receipts: Iterable[tuple[str, str]]) -> None:
        with self._known:
            self._known.executemany("INSERT OR REPLACE INTO receipts VALUES (?, ?)", receipts)

    def add(self, outcome: Outcome, *ids: str) -> None:
        """Returns once they are safely kept."""
        common = {"format_version": FORMAT_VERSION, "name": self._name, "outcome": outcome}
        self._store.append("forwarded", [orjson.dumps(common | {"id": id}) for id in ids])
        self._learn((id, outcome) for id in ids)

    def outcome(self, id: str) -> str | None:
        found = self._known.execute("SELECT outcome FROM receipts WHERE id = ?", (id,)).fetchone()
        return found[0] if found else None

    def count(self, outcome: Outcome) -> int:
        return int(
            self._known.execute("SELECT count(*) FROM receipts WHERE outcome = ?", (outcome,)).fetchone()[0]
        )

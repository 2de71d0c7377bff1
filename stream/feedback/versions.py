"""The models that have been published, and which of them is in use, as a log of events."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ...model.card import Card, content_of, read_card
from ...model.errors import ModelError
from .. import blobs
from ..errors import FlowprismError
from ..flows import iso_time
from ..settings import STARTER
from .store import Entry, Store

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
LARGEST = 900_000  # bytes of a model that is stored: it travels as one message
# "given" is by --model or by default; it and "published" carry a model.
Event = Literal["given", "published", "pin", "unpin", "rollback"]


@dataclass(frozen=True)
class Version:
    card: Card
    content: bytes
    time: int  # milliseconds
    origin: str
    comparison: list[dict[str, Any]]  # with the model before it, from `retrain`


def compared(figure: Mapping[str, Any]) -> tuple[str, str]:
    """One figure of a comparison in words: the model's before, and the candidate's."""
    form = ".2%" if figure["share"] else ".0f"
    return format(figure["current"], form), format(figure["candidate"], form)


def to_message(event: Event, **fields: Any) -> bytes:
    if len(fields.get("content", b"")) > LARGEST:
        raise FlowprismError(f"a stored model may have at most {LARGEST:,} bytes")
    return blobs.dumps({"format_version": FORMAT_VERSION, "event": event, **fields})


class Versions:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.known: dict[str, Version] = {}  # in the order of their publication
        self.used: list[Version] = []  # the last is the current one, and a rollback takes it off
        self.given: Version | None = None
        self.pinned = False
        for entry in entries:
            self.take(entry)

    @property
    def current(self) -> Version:
        if not self.used:
            raise FlowprismError(
                "no model is stored yet; `detect --store` and `run` store the one that they use"
            )
        return self.used[-1]

    def listed(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "published": iso_time(version.time // 1000 * 1_000_000),
                "current": name == self.current.card.name,
                "origin": version.origin,
                "comparison": version.comparison,
            }
            for name, version in self.known.items()
        ]

    def take(self, entry: Entry) -> None:
        try:
            fields = blobs.loads(entry.value)
            if fields["format_version"] != FORMAT_VERSION:
                raise ValueError(f"it has format {fields['format_version']}")
            self._apply(fields, entry.time)
        except (ModelError, ValueError, KeyError, TypeError) as error:
            log.error("entry %d of the models is refused: %s", entry.place, error)

    def _apply(self, fields: dict[str, Any], time: int) -> None:
        event = fields["event"]
        if event in ("given", "published"):
            content = bytes(fields["content"])
            version = Version(
                read_card(content), content, time, fields["origin"], fields.get("comparison", [])
            )
            self.known.pop(version.card.name, None)
            self.known[version.card.name] = version
            self.given = version if event == "given" else self.given
            if not self.pinned:
                self._use(version)
        elif event == "pin":
            self._use(self.known[fields["name"]])
            self.pinned = True
        elif event == "unpin":
            self._use([*self.known.values()][-1])
            self.pinned = False
        elif event == "rollback" and len(self.used) > 1:
            self.used.pop()

    def _use(self, version: Version) -> None:
        if not self.used or self.used[-1].card.name != version.card.name:
            self.used.append(version)


def register(store: Store, model: Path | None) -> Versions:
    """Store the model that a command was started with, unless it is the one that was given last time.

    So a restart keeps what `retrain` has published since, and another --model replaces it.
    """
    versions = Versions(store.read("models"))
    if model is None and versions.used:
        return versions
    content, _ = content_of(model or STARTER)
    if versions.given and versions.given.content == content:
        return versions
    if model:
        from ..alerts.stage import Scorer

        card = Scorer(model, "cpu").card  # one that cannot be used is never stored
        if versions.pinned and not card.takes_the_input_of(versions.current.card):
            raise FlowprismError(
                f"{model} does not fit the pinned model's input; `flowprism models use latest` lifts the pin"
            )
    store.append("models", [to_message("given", content=content, origin=model.name if model else "starter")])
    if versions.pinned:
        log.warning(
            "model %s is pinned, and stays in use; `flowprism models use latest` frees it",
            versions.current.card.name,
        )
    return Versions(store.read("models"))

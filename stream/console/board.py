"""All that the pages show, kept up to date by following the logs."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING
from uuid import uuid4

import orjson

from ..errors import FlowprismError
from ..feedback.rules import Rules
from ..feedback.runs import Run, runs_in
from ..feedback.store import Entry
from ..feedback.versions import Versions
from .index import Index
from .sources import LAST_REJECTED, Followed, Source

if TYPE_CHECKING:
    from ..kafka.watching import Pipeline

log = logging.getLogger(__name__)

_PAUSE, _SAMPLE_EVERY = 0.5, 2.0  # seconds
_RUNS = 50


@dataclass(frozen=True)
class Rejection:
    time: int  # microseconds
    where: str
    reason: str
    text: str


class Board:
    """Pages read it without a lock: but for the index, its parts are replaced and never changed."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.index, self.rules, self.versions = Index(), Rules(), Versions()
        self.runs: list[Run] = []
        self.rejections: list[Rejection] = []
        self.pipeline: Pipeline | None = None
        self.unseen = ""  # why there is no pipeline
        self.loading = True  # until the alerts have once been read to their end
        self.problem = ""  # why the source cannot be read just now
        self.revision = ""  # changes with all but the pipeline's figures
        self._reading = threading.Lock()
        self._sampled = 0.0

    def catch_up(self, name: Followed) -> None:
        """After a write, so that the next page shows it."""
        while self._read(name):
            pass

    def refresh(self) -> bool:
        """Read what is new, but only some of the alerts. Returns whether more of those may wait."""
        for name in ("feedback", "allowlist", "models", self.source.health_log):
            self.catch_up(name)
        more = self._read("alerts")
        if time.monotonic() - self._sampled >= _SAMPLE_EVERY:
            self._sample()
        self._set_state(self.loading and more, "")
        return more

    def _sample(self) -> None:
        """A user who may not describe the groups still sees the incidents."""
        with self._reading:
            try:
                self.pipeline, self.unseen = self.source.pipeline(), ""
            except FlowprismError as error:
                self.pipeline, self.unseen = None, str(error)
        self._sampled = time.monotonic()

    def _read(self, name: Followed) -> bool:
        with self._reading:
            if entries := self.source.news(name):
                self._take(name, entries)
                self.revision = uuid4().hex
        return bool(entries)

    def _take(self, name: Followed, entries: list[Entry]) -> None:
        if name == "alerts":
            self.index.add_alerts(entries)
        elif name == "feedback":
            self.index.add_verdicts(entries)
        elif name == "runs":
            self.runs = [*self.runs, *runs_in(entries)][-_RUNS:]
        elif name == "rejected":
            self.rejections = [*deque([*self.rejections, *_rejections(entries)], LAST_REJECTED)]
        else:
            attribute = "rules" if name == "allowlist" else "versions"
            follower = copy(getattr(self, attribute))
            vars(follower).update({key: copy(value) for key, value in vars(follower).items()})
            for entry in entries:
                follower.take(entry)
            setattr(self, attribute, follower)

    def _set_state(self, loading: bool, problem: str) -> None:
        if problem and not self.problem:
            log.warning("%s", problem)
        if (loading, problem) != (self.loading, self.problem):
            self.loading, self.problem, self.revision = loading, problem, uuid4().hex

    @contextmanager
    def following(self) -> Iterator[None]:
        stop = threading.Event()

        def follow() -> None:
            more = True
            while not stop.wait(0 if more else _PAUSE):
                try:
                    more = self.refresh()
                except Exception as error:  # pages that only look live would be worse than any message
                    more = False
                    self._set_state(
                        self.loading, str(error) if isinstance(error, FlowprismError) else repr(error)
                    )
            self.source.close()

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(2)


def _rejections(entries: list[Entry]) -> Iterator[Rejection]:
    for entry in entries:
        with suppress(ValueError, KeyError, TypeError):  # anyone may have written to the topic
            report = orjson.loads(entry.value)
            where = "{topic}:{partition}, offset {offset}".format(**report)
            reason, text = str(report["reason"]), report["payload"] or report["detail"] or ""
            yield Rejection(entry.time * 1000, where, reason, str(text))

"""Where the console reads from: a local store, or Kafka."""

import shlex
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from ..feedback.store import Entry, LocalStore, Log, Store
from ..kafka.cluster import Cluster

if TYPE_CHECKING:
    from ..kafka.watching import Pipeline

Followed = Log | Literal["rejected"]

_AT_ONCE = 2000  # entries
LAST_REJECTED = 1000


class Source(Protocol):
    @property
    def store(self) -> Store: ...

    @property
    def options(self) -> str:
        """That point another command at the same place."""

    @property
    def health_log(self) -> Followed: ...

    def news(self, log: Followed) -> list[Entry]:
        """Some of what it has not given yet. Nothing, once it has given all."""

    def pipeline(self) -> "Pipeline | None": ...

    def close(self) -> None: ...


class Folder:
    health_log: Followed = "runs"

    def __init__(self, folder: Path) -> None:
        self.store = LocalStore(folder)
        self.options = shlex.join(["--store", str(folder)])
        self._after: dict[str, int] = {}

    def news(self, log: Followed) -> list[Entry]:
        assert log != "rejected"
        if entries := list(islice(self.store.read(log, self._after.get(log, 0)), _AT_ONCE)):
            self._after[log] = entries[-1].place
        return entries

    def pipeline(self) -> None:
        """A folder has no services."""

    def close(self) -> None:
        """Each reading has a connection of its own."""


class Topics:
    health_log: Followed = "rejected"

    def __init__(self, cluster: Cluster) -> None:
        from ..kafka.store import KafkaStore
        from ..kafka.watching import Watcher

        self.store = KafkaStore(cluster)
        prefix = ["--prefix", cluster.prefix] * (cluster.prefix != Cluster.prefix)
        self.options = shlex.join(["--kafka", cluster.address, *prefix])
        self._watcher = Watcher(cluster)

    def news(self, log: Followed) -> list[Entry]:
        return self._watcher.news(log, _AT_ONCE, LAST_REJECTED if log == "rejected" else None)

    def pipeline(self) -> "Pipeline":
        return self._watcher.pipeline()

    def close(self) -> None:
        self._watcher.close()


def source_at(where: Path | Cluster) -> Source:
    return Folder(where) if isinstance(where, Path) else Topics(where)

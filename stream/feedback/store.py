"""Where alerts, verdicts, kept windows, the allowlist and models are: logs, in Kafka or in a folder."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from ..errors import FlowprismError

Log = Literal["alerts", "feedback", "windows", "allowlist", "models", "forwarded", "runs"]

FORMAT_VERSION = 1
WINDOW_DAYS, WINDOW_BYTES = 30, 8 << 30  # how long, and how much, windows are kept
_FILE = "flowprism.sqlite"
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS entries (
        place INTEGER PRIMARY KEY AUTOINCREMENT, log TEXT, key TEXT, time INTEGER, value BLOB,
        UNIQUE (log, key)
    );
    CREATE INDEX IF NOT EXISTS in_order ON entries (log, place);
    PRAGMA user_version = {FORMAT_VERSION};
"""


@dataclass(frozen=True)
class Entry:
    place: int
    time: int  # milliseconds, when it was written
    value: bytes


class Store(Protocol):
    def append(self, log: Log, values: Iterable[bytes]) -> None:
        """Returns once they are safely kept."""

    def read(self, log: Log) -> Iterator[Entry]:
        """Oldest first."""

    def between(self, log: Log, since: int, until: int) -> Iterator[Entry]:
        """Those written in that time, in milliseconds."""


class LocalStore:
    """One SQLite file, which several commands can use at once."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self._path = folder / _FILE
        if create:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not self._path.exists():
            raise FlowprismError(f"{folder} holds no store; `flowprism detect --store {folder}` makes one")
        with self._connection() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise FlowprismError(
                    f"{folder} has format {version}, and this release reads {FORMAT_VERSION}; upgrade it"
                )
            if not version:
                database.executescript(_SCHEMA)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise FlowprismError(f"cannot use the store {self._path}: {error}") from error

    def append(self, log: Log, values: Iterable[bytes]) -> None:
        self.put(log, ((None, value) for value in values))

    def put(self, log: Log, values: Iterable[tuple[str | None, bytes]]) -> None:
        """An entry replaces an earlier one with its key, so that a file can be scored again."""
        now = int(time.time() * 1000)
        if rows := [(log, key, now, value) for key, value in values]:
            with self._connection() as database:
                database.executemany("INSERT OR REPLACE INTO entries VALUES (NULL, ?, ?, ?, ?)", rows)

    def read(self, log: Log, after: int = 0) -> Iterator[Entry]:
        return self._select("log = ? AND place > ?", log, after)

    def between(self, log: Log, since: int, until: int) -> Iterator[Entry]:
        return self._select("log = ? AND time BETWEEN ? AND ?", log, since, until)

    def _select(self, condition: str, *values: object) -> Iterator[Entry]:
        with self._connection() as database:
            query = f"SELECT place, time, value FROM entries WHERE {condition} ORDER BY place"
            yield from (Entry(*row) for row in database.execute(query, values))

    def trim_windows(self) -> None:
        with self._connection() as database:
            database.execute(
                """DELETE FROM entries WHERE place IN (
                    SELECT place FROM (
                        SELECT place, time, sum(length(value)) OVER (ORDER BY place DESC) AS total
                        FROM entries WHERE log = 'windows'
                    ) WHERE time < ? OR total > ?
                )""",
                ((time.time() - WINDOW_DAYS * 86_400) * 1000, WINDOW_BYTES),
            )

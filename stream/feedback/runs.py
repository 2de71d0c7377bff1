"""What each `detect` read, which a local store keeps in place of the services' metrics."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import orjson

from .store import Entry

if TYPE_CHECKING:
    from ..readers.tally import Tally

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    began: int  # microseconds
    seconds: float
    files: list[str]
    model: str
    records: int  # that were scored
    incidents: int
    skipped: dict[str, int]  # by reason
    rejected: dict[str, int]
    examples: list[tuple[str, str, str]]  # of the rejected: where, why, and the text

    @classmethod
    def of(
        cls, paths: Sequence[str], tally: "Tally", began: int, seconds: float, model: str, incidents: int
    ) -> "Run":
        files = [_plain(path) for path in paths]
        examples = [(_plain(where), why, text) for where, why, text in tally.examples]
        dropped = dict(tally.skipped), dict(tally.rejected)
        return cls(began, seconds, files, model, tally.flows, incidents, *dropped, examples)

    def dumps(self) -> bytes:
        return orjson.dumps({"format_version": FORMAT_VERSION, "run": asdict(self)})


def _plain(name: str) -> str:
    """A file's name need not be UTF-8, and JSON must."""
    return name.encode(errors="replace").decode()


def runs_in(entries: Iterable[Entry]) -> Iterator[Run]:
    for entry in entries:
        try:
            fields = orjson.loads(entry.value)
            if fields["format_version"] != FORMAT_VERSION:
                raise ValueError(f"it has format {fields['format_version']}")
            yield Run(**fields["run"])
        except (ValueError, KeyError, TypeError) as error:
            log.warning("run %d cannot be read: %s", entry.place, error)

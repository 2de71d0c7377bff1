"""What every section takes and gives."""

from dataclasses import dataclass
from pathlib import Path

HEADER = "| Case | Time | Rate | Peak memory | Against | Its time | Ratio |\n|---|--:|--:|--:|---|--:|--:|"


@dataclass(frozen=True)
class Plan:
    folder: Path
    data: Path | None
    windows: int
    flows: int
    hosts: int
    kafka: str | None
    no_peers: bool

    @property
    def darpa(self) -> Path | None:
        return self.data and next(self.data.rglob("darpa*.*"), None)


@dataclass(frozen=True)
class Row:
    case: str
    seconds: float
    records: int = 0
    memory: float = 0  # bytes
    against: str = ""
    theirs: float = 0  # seconds
    cost: bool = False  # the ratio is our time over theirs

    def __str__(self) -> str:
        ratio = self.theirs and (self.seconds / self.theirs if self.cost else self.theirs / self.seconds)
        cells = (
            self.case,
            _time(self.seconds),
            self.records and f"{float(f'{self.records / self.seconds:.3g}'):,.0f}/s",
            self.memory and f"{self.memory / 1e9:.2f} GB",
            self.theirs and self.against,
            _time(self.theirs),
            ratio and (f"{ratio:.2f} of its time" if self.cost else f"{ratio:.1f}x"),
        )
        return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)


def _time(seconds: float) -> str:
    return "" if not seconds else f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"

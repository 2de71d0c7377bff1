"""What the window stage hands on for optical telemetry."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..windows.grouping import Index


@dataclass(frozen=True)
class Rounds:
    """Polling rounds of a site, side by side. Each is a graph of the same devices."""

    site: str
    starts: NDArray[np.int64]  # [rounds]: of its first reading
    ends: NDArray[np.int64]  # [rounds]: just after its last
    devices: list[str]
    fibres: Index  # [2, count], in the light's direction
    features: NDArray[np.float32]  # [features, rounds * devices]
    read_at: NDArray[np.int64]  # [rounds * devices]: the time of each one's latest reading
    off_since: NDArray[np.int64]  # [rounds * devices]: 0 where it is on its baseline
    span_off: NDArray[np.int64]  # [rounds * devices]: readings in a row with a changed loss before it
    marks: NDArray[np.int8]  # [rounds * devices]: that reading's label

    @property
    def first_node(self) -> Index:
        return np.arange(len(self.starts) + 1) * len(self.devices)

    @property
    def window(self) -> Index:
        return np.arange(len(self.starts)).repeat(len(self.devices))

    @property
    def edges(self) -> Index:
        """The fibres of every round: [2, count]."""
        return (self.fibres[:, None] + self.first_node[:-1, None]).reshape(2, -1)

    def of_round(self, index: int) -> slice:
        return slice(index * len(self.devices), (index + 1) * len(self.devices))

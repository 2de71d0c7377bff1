"""Recognises what has been seen before, by its position in a log."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]


@dataclass
class Seen:
    """The furthest position taken from one partition, and the span of the message times up to there.

    Repeats come in order from an earlier position, with their old times. A topic that was deleted and made
    again also starts over, but with times outside the span.
    """

    offset: int = -1
    index: int = -1  # within the message
    earliest: int = 0  # milliseconds
    latest: int = -1

    def admit(self, offsets: Integers, indices: Integers, times: Integers) -> NDArray[np.bool_]:
        """Which of these rising positions are new. They count as seen from now on."""
        behind = (offsets < self.offset) | ((offsets == self.offset) & (indices <= self.index))
        new: NDArray[np.bool_] = ~behind
        if self.offset < 0 or (behind & ((times < self.earliest) | (times > self.latest))).any():
            new[:] = True
            self.earliest, self.latest = int(times.min()), int(times.max())
        if new.any():
            self.offset, self.index = int(offsets[-1]), int(indices[-1])
            self.earliest, self.latest = (
                min(self.earliest, int(times.min())),
                max(self.latest, int(times.max())),
            )
        return new

    def admit_one(self, offset: int, index: int, time: int) -> bool:
        return bool(self.admit(np.array([offset]), np.array([index]), np.array([time]))[0])

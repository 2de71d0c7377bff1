"""Sets a site's threshold by how many incidents its operator will take."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..evaluation.episodes import GAP
from ..flows import SECOND

_THRESHOLDS = (0.995, 0.99, 0.98, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5)


@dataclass(frozen=True)
class Setting:
    """A site's threshold, and what it gave on the site's own records."""

    threshold: float
    incidents: int
    days: float
    budget: float  # incidents a day
    met: bool


def within_budget(
    incidents: Callable[[float], int], starts: NDArray[np.int64], length: int, budget: float, usual: float
) -> Setting:
    """The lowest threshold that keeps to the budget. It falls below the `usual` one only on ample evidence.

    `incidents` counts those at a threshold, in windows of the given starts and length.
    """
    days = len(np.unique(starts // GAP)) * max(GAP, length) / (86_400 * SECOND)
    chosen = None
    for threshold in _THRESHOLDS:
        if chosen and threshold < usual and budget * days < 3:
            break
        count = incidents(threshold)
        setting = Setting(threshold, count, days, budget, count <= max(budget * days, 1))
        # What even the highest threshold lets through is no reason to go blind to all else.
        if chosen and not setting.met and count > chosen.incidents:
            break
        chosen = setting
    assert chosen
    return chosen

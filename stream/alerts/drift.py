"""How far a site's hosts have moved from those that the model learnt on."""

import numpy as np
import torch

from ..windows.graphs import Graphs
from .stage import Scorer

_SAMPLE = 2000  # hosts of a window
_MEMORY = 60  # windows


class Drift:
    """A running mean of the scaled features."""

    def __init__(self) -> None:
        self._mean = np.zeros(1)
        self._windows = 0

    def observe(self, scorer: Scorer, graphs: Graphs) -> None:
        sample = graphs.features[scorer.columns, :: len(graphs.addresses) // _SAMPLE + 1]
        mean = scorer.model.scaler(torch.tensor(sample.T, device=scorer.model.device)).mean(0).cpu().numpy()
        self._windows = min(self._windows + len(graphs.starts), _MEMORY)
        self._mean = self._mean + (mean - self._mean) * min(1, len(graphs.starts) / self._windows)

    def largest(self, scorer: Scorer) -> tuple[str, float]:
        """The feature that has moved most, and by how many standard deviations."""
        moved = np.abs(self._mean - np.array(scorer.card.usual or 0))
        return scorer.card.features[moved.argmax()], float(moved.max())

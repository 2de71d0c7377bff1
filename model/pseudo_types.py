"""Types each node Anomaly or Normal from the model's own first opinion."""

import torch
from torch import Tensor

ADAPTIVE_RANGE = (0.3, 0.7)
_ROUNDS = 3


def adaptive_cutoffs(probability: Tensor, window: Tensor, start: float) -> Tensor:
    """Each node's cutoff: the point midway between the two types' mean probabilities in its window.

    This is a few rounds of 2-means from `start`, kept within `ADAPTIVE_RANGE`. A window with one type
    keeps `start`, so a quiet window is never forced to have anomalies.
    """
    probability = probability.double()
    windows = int(window[-1]) + 1
    cutoff = probability.new_full((windows,), start)
    for _ in range(_ROUNDS):
        group = 2 * window + (probability >= cutoff[window])
        total = probability.new_zeros(2 * windows).index_add_(0, group, probability)
        means = (total / torch.bincount(group, minlength=2 * windows)).view(windows, 2)
        middle = means.mean(1).clamp(*ADAPTIVE_RANGE)
        cutoff = torch.where(middle.isnan(), cutoff, middle)
    return cutoff[window]


def pseudo_types(logits: Tensor, window: Tensor, cutoff: float, adaptive: bool) -> Tensor:
    """True for Anomaly: [nodes]. No gradient passes."""
    probability = logits.detach().sigmoid()
    return probability >= (adaptive_cutoffs(probability, window, cutoff) if adaptive else cutoff)

"""The parts of the networks' training objectives."""

import torch
from torch import Tensor
from torch.nn import functional

_MARGIN = 1.0


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Summed by the weights, which are 0 for unlabelled examples."""
    return functional.binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum")


def margin_loss(embedding: Tensor, types: Tensor, pairs: Tensor) -> Tensor:
    """Pulls together the `pairs` [2, count] of one pseudo-type, and pushes the others a margin apart.

    The squared distance is taken per dimension, so that the margin does not depend on the width.
    """
    distance = (embedding.index_select(0, pairs[0]) - embedding.index_select(0, pairs[1])).square().mean(1)
    return torch.where(types[pairs[0]] == types[pairs[1]], distance, (_MARGIN - distance).relu()).mean()

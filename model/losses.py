"""PseudoMetapathNet's training objective."""

import torch
from torch import Tensor
from torch.nn import functional

from .network import Output

_PAIRS = 1024
_MARGIN = 1.0
_TYPE_WEIGHT = 0.5
_MARGIN_WEIGHT = 0.05


def margin_loss(embedding: Tensor, types: Tensor, pairs: Tensor) -> Tensor:
    """Pulls together the `pairs` [2, count] of one pseudo-type, and pushes the others a margin apart.

    The squared distance is taken per dimension, so that the margin does not depend on the width.
    """
    distance = (embedding.index_select(0, pairs[0]) - embedding.index_select(0, pairs[1])).square().mean(1)
    return torch.where(types[pairs[0]] == types[pairs[1]], distance, (_MARGIN - distance).relu()).mean()


def training_loss(output: Output, labels: Tensor, weights: Tensor) -> Tensor:
    """Weighted cross-entropy of both heads, plus the margin loss. Unlabelled nodes have weight 0.

    The typing head needs a loss of its own, as the cutoff passes no gradient.
    """
    final, first = (
        functional.binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum")
        for logits in (output.logits, output.type_logits)
    )
    pairs = torch.randint(len(labels), (2, _PAIRS), device=labels.device)
    return final + _TYPE_WEIGHT * first + _MARGIN_WEIGHT * margin_loss(output.embedding, output.types, pairs)

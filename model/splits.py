"""Divides labelled nodes into a part to learn from and a part to stop and set the threshold on."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .errors import ModelError

VALIDATION_SHARE = 0.23  # 15 of the first 65 parts in a 50/15/35 split
_ENOUGH = 5  # examples of each class on each side of a split by time


def split(labels: Tensor, senders: Tensor, sizes: Sequence[int]) -> tuple[Tensor, Tensor, str]:
    """Masks of the training and validation nodes, and how they were chosen.

    `labels` holds 1, 0 or -1 (unlabelled) for the nodes of windows of the given `sizes`, in time order.
    The latest windows validate. Where that would starve either side of a class, each class is divided at
    random instead, and a class with a single example serves on both sides.
    """
    labelled = labels >= 0
    classes = [(labels == 0) & senders, labels == 1]
    if not classes[1].any():
        raise ModelError("no flow is labelled as an attack; training needs attack and benign labels")
    if not classes[0].any():
        raise ModelError("no sending host is labelled benign; training needs attack and benign labels")
    late = torch.arange(len(labels)) >= sum(sizes[: round(len(sizes) * (1 - VALIDATION_SHARE))])
    if all((members & side).sum() >= _ENOUGH for members in classes for side in (late, ~late)):
        return labelled & ~late, (classes[0] | classes[1]) & late, "the latest windows"
    training, validation = labelled.clone(), torch.zeros_like(labelled)
    for members in classes:
        nodes = members.nonzero().squeeze(1)
        held = nodes[torch.randperm(len(nodes))[: max(1, round(len(nodes) * VALIDATION_SHARE))]]
        validation[held] = True
        training[held] = len(nodes) == 1
    return training, validation, "hosts drawn at random, as there are too few labels to split by time"

"""Divides labelled examples into a part to learn from and a part to stop and set the threshold on."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .errors import ModelError

VALIDATION_SHARE = 0.23  # 15 of the first 65 parts in a 50/15/35 split
_ENOUGH = 5  # examples of each class on each side


def split(
    labels: Tensor, senders: Tensor, sizes: Sequence[int], given: Tensor | None = None, seed: int = 0
) -> tuple[Tensor, Tensor, str]:
    """Masks of the training and validation examples, and how they were chosen.

    `labels` holds 1, 0 or -1 (unlabelled) for windows of the given `sizes`, in time order. The `given`
    examples validate, or else the latest windows. Where that would starve either side of a class, each class
    is divided at random instead, and a class with a single example serves on both sides.
    """
    labelled = labels >= 0
    classes = [(labels == 0) & senders, labels == 1]
    if not classes[1].any():
        raise ModelError("nothing is labelled as an attack; training needs attack and benign labels")
    if not classes[0].any():
        raise ModelError("no sender is labelled benign; training needs attack and benign labels")
    held, how = given, "the given examples"
    if held is None:
        held = torch.arange(len(labels)) >= sum(sizes[: round(len(sizes) * (1 - VALIDATION_SHARE))])
        how = "the latest windows"
    if all((members & side).sum() >= _ENOUGH for members in classes for side in (held, ~held)):
        return labelled & ~held, (classes[0] | classes[1]) & held, how
    random = torch.Generator().manual_seed(seed)
    training, validation = labelled.clone(), torch.zeros_like(labelled)
    for members in classes:
        rows = members.nonzero().squeeze(1)
        drawn = rows[
            torch.randperm(len(rows), generator=random)[: max(1, round(len(rows) * VALIDATION_SHARE))]
        ]
        validation[drawn] = True
        training[drawn] = len(rows) == 1
    return training, validation, "a random draw, as there are too few labels to split by time"

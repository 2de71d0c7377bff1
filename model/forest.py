"""Decision trees as tensors, so that they live in the model file and run wherever the networks do."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

TREES = 100
LEAVES = 16
_ROWS = 512  # that are taken together on a CPU, to stay in its cache


class Forest(nn.Module):
    """The sum of one leaf's value from each tree, as a logit: [rows, features] to [rows].

    No tree is walked. Every test of every tree is made, and a product with `paths` finds the leaves whose
    tests all came out their way (Nakandala et al., "A Tensor Compiler for Unified Machine Learning
    Prediction Serving", 2020).
    """

    feature: Tensor  # [trees, tests]: a row goes left where this feature is at most the threshold
    threshold: Tensor
    paths: Tensor  # [trees, leaves, tests]: 1 where the leaf lies to the left, -1 to the right, else 0
    value: Tensor  # [trees, leaves]

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("feature", torch.zeros(TREES, LEAVES - 1, dtype=torch.int64))
        self.register_buffer("threshold", torch.zeros(TREES, LEAVES - 1))
        self.register_buffer("paths", torch.zeros(TREES, LEAVES, LEAVES - 1, dtype=torch.int8))
        self.register_buffer("value", torch.zeros(TREES, LEAVES))

    def forward(self, features: Tensor) -> Tensor:
        parts = (
            torch.bmm(self.value[:, None], leaves).double().sum((0, 1)) for leaves in self._leaves(features)
        )
        return torch.cat(list(parts))

    def reached(self, features: Tensor) -> Tensor:
        """Each row's leaf in each tree: [trees, rows]."""
        return torch.cat([leaves.argmax(1) for leaves in self._leaves(features)], 1)

    def _leaves(self, features: Tensor) -> Iterator[Tensor]:
        """For some rows at a time, 1 at the leaves that they reach: [trees, leaves, rows]."""
        paths = self.paths.float()
        offset = 1 - (paths > 0).sum(2, keepdim=True).float()
        # A small tree's spare leaves are never reached.
        offset = offset * (
            (paths != 0).any(2, keepdim=True) | (torch.arange(LEAVES, device=paths.device) == 0)[:, None]
        )
        for rows in torch.split(features, _ROWS * (128 if features.is_cuda else 1)):
            tested = rows.T.contiguous().index_select(0, self.feature.flatten())
            left = tested.view(*self.feature.shape, len(rows)).le_(self.threshold[:, :, None])
            yield torch.baddbmm(offset, paths, left).relu_()

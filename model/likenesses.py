"""Behaviours that analysts have called harmless, each a small region of the scaled features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

MOST = 200
_WORST = 3  # features whose differences count


def difference(offsets: Tensor) -> Tensor:
    """The root mean square of the largest few along the last axis. A mean of all would hide them."""
    return offsets.square().topk(min(_WORST, offsets.shape[-1])).values.mean(-1).sqrt()


class Likenesses(nn.Module):
    """A region is narrow in the features on which its examples agree, and wide where they vary."""

    centre: Tensor  # [regions, features]
    gain: Tensor  # one over the reach in each feature, and 0 for one that plays no part

    def __init__(self, centre: Tensor, gain: Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", centre[-MOST:].contiguous())
        self.register_buffer("gain", gain[-MOST:].contiguous())

    @classmethod
    def around(cls, groups: Sequence[Tensor], slack: Tensor, reach: float) -> "Likenesses":
        """A region for each group of examples. `reach` is in spreads, each with its feature's `slack`."""
        centre, spread = torch.zeros(2, len(groups), len(slack))
        for row, group in enumerate(groups):
            spread[row], centre[row] = torch.std_mean(group, 0, correction=0)
        return cls(centre, 1 / (spread + slack) / reach)

    def joined(self, later: "Likenesses") -> "Likenesses":
        return Likenesses(torch.cat([self.centre, later.centre]), torch.cat([self.gain, later.gain]))

    def sparing(self, attacks: Tensor) -> "Likenesses":
        """Without the regions that hold any of these nodes."""
        kept = ~self(attacks).any(0)
        return Likenesses(self.centre[kept], self.gain[kept])

    def forward(self, scaled: Tensor) -> Tensor:
        """Whether each node lies in each region: [nodes, regions]."""
        parts = torch.split(scaled, 100_000 // (len(self.centre) + 1))
        return torch.cat([difference((part[:, None] - self.centre) * self.gain) <= 1 for part in parts])

"""Behaviours that analysts have called harmless, each a small region of the scaled features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

MOST = 200
_FLOOR = 0.1  # added to a feature's spread among the examples
_WORST = 3  # features whose differences count
NARROWEST = 1.7  # a reach, in spreads
_CLEARANCE = 1.5  # how far attacks are kept from a region, where 1 is its edge


def difference(offsets: Tensor) -> Tensor:
    """The root mean square of the largest few along the last axis. A mean of all would hide them."""
    return offsets.square().topk(min(_WORST, offsets.shape[-1])).values.mean(-1).sqrt()


def _reaches(attacks: Tensor, widest: float) -> Tensor:
    """Narrows the features that best tell the near attacks apart, until none is near. All is in spreads."""
    reach = attacks.new_full(attacks.shape[1:], widest)
    while len(attacks := attacks[difference(attacks / reach) <= _CLEARANCE]):
        telling = attacks.abs().clamp(max=3 * widest).square().sum(0) * (reach > NARROWEST)
        if not telling.any():
            break
        reach[telling.argmax()] = NARROWEST
    return reach


class Likenesses(nn.Module):
    """A region is narrow where its examples agree or attacks lie near, and wide in the other features."""

    centre: Tensor  # [regions, features]
    gain: Tensor  # one over the reach in each feature, and 0 for one that plays no part

    def __init__(self, centre: Tensor, gain: Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", centre[-MOST:].contiguous())
        self.register_buffer("gain", gain[-MOST:].contiguous())

    @classmethod
    def around(cls, groups: Sequence[Tensor], used: Tensor, attacks: Tensor, widest: float) -> "Likenesses":
        """A region for each group of examples, in the `used` features. `widest` is a reach in spreads."""
        centre, gain = torch.zeros(2, len(groups), len(used))
        for row, group in enumerate(groups):
            centre[row], gain[row] = group.mean(0), used / (group.std(0, correction=0) + _FLOOR)
            gain[row] /= _reaches((attacks - centre[row]) * gain[row], widest)
        return cls(centre, gain)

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

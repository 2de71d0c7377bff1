"""Puts raw features, from shares to byte counts, on one scale."""

import torch
from torch import Tensor, nn

_LIMIT = 6.0  # standard deviations
_SMALLEST_SPREAD = 0.05  # keeps a feature that hardly varied in training from exploding later


def compress(features: Tensor) -> Tensor:
    """A signed logarithm, close to linear near zero."""
    return features.abs().log1p_().copysign_(features)


class Scaler(nn.Module):
    """Standardises compressed features. NaN means that the input lacks the feature, and becomes 0.

    A feature that was absent or constant in training is always 0: the network learnt nothing about it.
    """

    centre: Tensor
    gain: Tensor
    typical: Tensor  # the median of benign senders, unscaled, for the evidence

    def __init__(self, features: int) -> None:
        super().__init__()
        for name in ("centre", "gain", "typical"):
            self.register_buffer(name, torch.zeros(features))

    def fit(self, features: Tensor, benign: Tensor, whole_range: bool = False) -> None:
        """With `whole_range` nothing seen is clipped, so a feature that is mostly 0 keeps its steps."""
        for index, column in enumerate(features.T):
            known = compress(column[~column.isnan()]).double()
            if len(known) > 1 and known.min() < known.max():
                self.centre[index] = known.mean()
                reach = float((known - known.mean()).abs().max()) / _LIMIT * whole_range
                self.gain[index] = 1 / known.std().clamp(min=max(_SMALLEST_SPREAD, reach))
                self.typical[index] = column[benign].nanmedian().nan_to_num()

    def forward(self, features: Tensor) -> Tensor:
        return compress(features).sub_(self.centre).mul_(self.gain).nan_to_num_(0).clamp_(-_LIMIT, _LIMIT)

"""A graph for records that have no addresses: each is linked to those most like it in its window."""

import torch
from torch import Tensor

from .scaler import compress

NEIGHBOURS = 5
BLOCK = 10_000  # records: the search is quadratic, so a larger window is searched in parts
_ROWS = 256


def nearest(features: Tensor) -> Tensor:
    """`edge_index` from each record to its nearest others, by its compressed and standardised features."""
    starts = range(0, len(features), BLOCK)
    return torch.cat([_within(features[start : start + BLOCK]) + start for start in starts], 1)


def _within(features: Tensor) -> Tensor:
    points = compress(features)
    points = (points - points.nanmean(0)).nan_to_num_(0)
    points = (points / points.square().mean(0).sqrt().clamp(min=0.2)).clamp_(-6, 6)
    count, half_norm = min(NEIGHBOURS, len(points) - 1), points.square().sum(1) / 2
    found = []
    for start in range(0, len(points), _ROWS):
        distance = torch.addmm(half_norm, points[start : start + _ROWS], points.T, alpha=-1)
        distance.diagonal(start).fill_(torch.inf)
        found.append(distance.topk(count, largest=False, sorted=False).indices)
    return torch.stack([torch.arange(len(points)).repeat_interleave(count), torch.cat(found).flatten()])

"""Beta wavelets (Tang et al., "Rethinking Graph Neural Networks for Anomaly Detection", 2022)."""

from math import comb

import torch
from numpy.polynomial import polynomial
from torch import Tensor, nn

from .graph import Graph, symmetric_product


def beta_coefficients(order: int) -> Tensor:
    """Row i holds filter i as a polynomial in S = I - L, lowest power first: [order + 1, order + 1]."""
    rows = [
        polynomial.polymul(polynomial.polypow([0.5, -0.5], i), polynomial.polypow([0.5, 0.5], order - i))
        * ((order + 1) * comb(order, i))  # 1 / B(i + 1, order - i + 1)
        for i in range(order + 1)
    ]
    return torch.tensor([row.tolist() for row in rows], dtype=torch.float64)


class BetaWavelets(nn.Module):
    """Z = mix([W_0 H || ... || W_C H]), where W_i = (L/2)^i (I - L/2)^(C-i) / B(i+1, C-i+1).

    L is the symmetric normalised Laplacian. The filters are polynomials, so C sparse products give all
    of them exactly, and their coefficients fold into the mixing weights: no band is ever stored.

    Shapes: H [nodes, width] to Z [nodes, width].
    """

    coefficients: Tensor

    def __init__(self, width: int, order: int) -> None:
        super().__init__()
        self.mix = nn.Linear((order + 1) * width, width)
        self.register_buffer("coefficients", beta_coefficients(order).float(), persistent=False)

    def forward(self, hidden: Tensor, graph: Graph) -> Tensor:
        by_band = torch.unflatten(self.mix.weight, 1, (len(self.coefficients), -1))
        by_power = torch.einsum("obi,bp->pio", by_band, self.coefficients)
        shift = graph.normalised_adjacency(hidden.dtype)
        mixed = torch.addmm(self.mix.bias, hidden, by_power[0])
        for weight in by_power[1:]:
            hidden = symmetric_product(shift, hidden)
            mixed = mixed.addmm_(hidden, weight)
        return mixed

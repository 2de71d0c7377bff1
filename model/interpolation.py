"""TICL's additions to training: edges interpolated between the classes, and a contrastive loss on them."""

import torch
from torch import Tensor
from torch.nn import functional

FEWEST, MOST = 100, 1000  # new edges in a step
_BETA = 0.3  # of the Beta distribution: most new edges lie near one of their two parents
_REAL = 128  # real edges of each class that the new ones are compared with
_TEMPERATURE = 0.2


def edges_to_add(attack: int, benign: int) -> int:
    """100 for classes up to ten to one, rising with the imbalance to 1,000 at a hundred to one."""
    imbalance = max(attack, benign) / max(min(attack, benign), 1)
    return min(max(round(10 * imbalance), FEWEST), MOST)


def sample(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randint(len(rows), (count,), device=rows.device)]


def interpolate(
    embedding: Tensor, attack: Tensor, benign: Tensor, count: int, mix: bool = True
) -> tuple[Tensor, Tensor]:
    """New edges lam * attack + (1 - lam) * benign, [count, width], and their labels: lam > 0.5.

    `attack` and `benign` list the rows of `embedding` to draw from. Without `mix`, lam is 0 or 1.
    """
    share = torch.distributions.Beta(_BETA, _BETA).sample((count, 1)).to(embedding)
    start, end = (embedding.index_select(0, sample(rows, count)) for rows in (benign, attack))
    return torch.lerp(start, end, share if mix else share.round()), share.squeeze(1) > 0.5


def info_nce(new: Tensor, labels: Tensor, embedding: Tensor, attack: Tensor, benign: Tensor) -> Tensor:
    """-log(exp(s+) / (exp(s+) + sum of exp(s-))), averaged over new edges and real edges of their label.

    s is the cosine similarity over the temperature, and the sum runs over real edges of the other label.
    """
    real = embedding.index_select(0, torch.cat([sample(benign, _REAL), sample(attack, _REAL)]))
    similarity = functional.normalize(new) @ functional.normalize(real).T / _TEMPERATURE
    to_benign, to_attack = similarity.chunk(2, 1)
    own = torch.where(labels[:, None], to_attack, to_benign)
    other = torch.where(labels[:, None], to_benign, to_attack)
    return functional.softplus(other.logsumexp(1, keepdim=True) - own).mean()

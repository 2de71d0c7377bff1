import torch

from flowprism.model.likenesses import Likenesses

USED = torch.ones(6, dtype=torch.bool)
EXAMPLES = torch.zeros(4, 6)  # with no spread, a reach of 5 is 0.5 in each feature


def point(*values):
    return torch.tensor([[*values, *[0.0] * (6 - len(values))]])


def test_a_region_is_narrowed_only_in_the_feature_that_tells_an_attack_from_it():
    attack, harmless = point(0.6), point(0, 0.6)
    free = Likenesses.around([EXAMPLES], USED, torch.zeros(0, 6), 5)
    narrowed = Likenesses.around([EXAMPLES], USED, attack, 5)

    assert free(torch.cat([attack, harmless])).tolist() == [[True], [True]]
    assert narrowed(torch.cat([attack, harmless])).tolist() == [[False], [True]]


def test_a_region_that_cannot_be_told_from_a_confirmed_attack_is_dropped():
    regions = Likenesses.around([EXAMPLES, EXAMPLES + 9], USED, point(0.01), 5)

    assert regions.sparing(point(0.01)).centre.tolist() == [[9.0] * 6]

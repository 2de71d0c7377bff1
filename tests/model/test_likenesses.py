import torch

from flowprism.model.likenesses import Likenesses

SLACK = torch.tensor([0.1, 0.1, 0.005, torch.inf])
EXAMPLES = torch.tensor([[-1.0, 0, 0, 0], [1, 0, 0, 0]])


def test_a_region_is_wide_where_its_examples_vary_or_the_feature_has_slack():
    region = Likenesses.around([EXAMPLES], SLACK, 4)
    inside = [[5, 0, 0, 0], [0, 0.5, 0, 0], [0, 0, 0, 99]]
    outside = [[9, 0, 0, 0], [0, 5, 0, 0], [0, 0, 0.5, 0]]

    assert region(torch.tensor(inside + outside)).flatten().tolist() == [True] * 3 + [False] * 3


def test_a_region_that_holds_a_confirmed_attack_is_dropped():
    regions = Likenesses.around([EXAMPLES, EXAMPLES + 9], SLACK, 4)

    assert regions.sparing(EXAMPLES[:1]).centre.tolist() == [[9.0] * 4]

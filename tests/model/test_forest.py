import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier

from flowprism.model import boosting


@pytest.mark.parametrize("rows", [3, 40, 3000])
def test_the_copy_gives_scikit_learns_logits(monkeypatch, rows):
    torch.manual_seed(rows)
    features = torch.cat([torch.ones(rows, 1), torch.randn(rows, 3), torch.randint(3, (rows, 2))], 1)
    labels = (features[:, 1] * features[:, 4] + torch.randn(rows) > 0).long()
    labels[:2] = torch.tensor([0, 1])
    expected, fit = [], HistGradientBoostingClassifier.fit

    def watched(self, codes, *arguments):
        expected.append(fit(self, codes, *arguments).decision_function(codes))

    monkeypatch.setattr(HistGradientBoostingClassifier, "fit", watched)

    forest = boosting.grow(features, labels, torch.rand(rows) + 1, seed=0)

    assert forest(features).tolist() == pytest.approx(expected[0].tolist(), abs=1e-5)
    assert torch.equal(forest(features + 1e-6), forest(features))


def test_a_large_class_is_sampled_and_keeps_its_weight(monkeypatch):
    monkeypatch.setattr(boosting, "MOST_ROWS", 10)
    labels = torch.tensor([0] * 50 + [1] * 4 + [-1] * 5)

    chosen, stands_for = boosting.at_most(labels, labels >= 0)

    assert labels[chosen].tolist() == [0] * 10 + [1] * 4
    assert stands_for[chosen].sum() == 54

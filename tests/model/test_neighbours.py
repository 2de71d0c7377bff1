import pytest
import torch

from flowprism.model import neighbours


def test_each_record_is_linked_to_its_own_cluster():
    torch.manual_seed(0)
    cluster = torch.arange(600) % 3
    features = torch.rand(600, 4) + 1000 * torch.eye(4)[cluster]
    features[:, 3] = torch.nan

    own, other = neighbours.nearest(features)

    assert torch.bincount(own).tolist() == [5] * 600
    assert (own != other).all()
    assert torch.equal(cluster[own], cluster[other])


@pytest.mark.parametrize(("records", "edges"), [(1, 0), (3, 6), (11, 50), (22, 102)])
def test_small_windows_and_blocks(monkeypatch, records, edges):
    monkeypatch.setattr(neighbours, "BLOCK", 10)

    own, other = neighbours.nearest(torch.rand(records, 2))

    assert len(own) == edges
    assert torch.equal(own // 10, other // 10)

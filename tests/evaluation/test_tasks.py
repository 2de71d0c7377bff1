import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

from flowprism.stream.errors import FlowprismError
from flowprism.stream.evaluation.tasks import TEST, VALIDATION, divide, make_task

WINDOWS = [Data(x=torch.rand(100, 2), y=torch.arange(100) % 2, edge_index=torch.zeros(2, 0).long())] * 20
TIMES = np.arange(20).repeat(100)


@given(st.lists(st.integers(0, 50), min_size=1))
def test_by_time_no_window_is_divided_and_no_later_part_is_earlier(times):
    parts = divide(np.array(times), 0, "time", 0)

    assert [part for _, part in sorted(set(zip(times, parts, strict=True)))] == sorted(
        dict(zip(times, parts, strict=True)).values()
    )


def test_the_shares():
    assert np.bincount(divide(TIMES, 0, "time", 0)).tolist() == [1000, 300, 700]
    assert np.bincount(divide(TIMES, 0, "random", 0)) / 2000 == pytest.approx([0.6, 0.1, 0.3], abs=0.03)
    assert np.flatnonzero(divide(TIMES, 500, "time", 0) == TEST).tolist() == list(range(1500, 2000))


@pytest.mark.parametrize("share", [1, 0.1])
def test_training_never_sees_a_test_label(share):
    parts = divide(TIMES, 0, "random", 0)

    examples = make_task("node", WINDOWS, parts, 0, share).examples

    assert (examples.labels[parts == TEST] == -1).all()
    assert (parts[examples.validation] == VALIDATION).all()
    assert (examples.training | examples.validation).sum() == pytest.approx(
        share * (parts != TEST).sum(), abs=1
    )


def test_a_test_part_with_one_class_is_refused():
    with pytest.raises(FlowprismError, match="test part has no labelled benign"):
        make_task("node", WINDOWS, np.arange(2000) % 2 * TEST, 0)

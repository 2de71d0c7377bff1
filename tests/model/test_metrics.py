import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from flowprism.model import metrics


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(1, 4)), max_size=40))
def test_metrics_equal_scikit_learns_with_ties_and_weights(rows):
    scores, labels, weights = map(np.array, zip(*rows, (1, True, 1), (4, False, 1), strict=True))
    scores, weights = scores.astype(float), weights.astype(float)

    expected = average_precision_score(labels, scores, sample_weight=weights)
    assert metrics.average_precision(scores, labels, weights) == pytest.approx(expected)
    assert metrics.auroc(scores, labels) == pytest.approx(roc_auc_score(labels, scores))
    assert metrics.macro_f1(scores > 2, labels) == pytest.approx(
        f1_score(labels, scores > 2, average="macro")
    )


def test_recall_at_k_shares_tied_places():
    scores, labels = np.array([0.9, 0.5, 0.5, 0.1]), np.array([True, True, False, False])

    assert metrics.recall_at_k(scores, labels) == 0.75


def test_the_threshold_serves_the_rarer_class():
    scores, labels = np.array([0.7] * 5 + [0.9] * 995), np.arange(1000) >= 5

    assert 0.7 < metrics.best_threshold(scores, labels) < 0.9


def test_the_threshold_lies_midway_between_classes_that_separate():
    assert (
        metrics.best_threshold(np.array([0.0, 0.25, 0.75, 0.9]), np.array([False, False, True, True])) == 0.5
    )

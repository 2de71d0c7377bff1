"""Grows boosted trees with scikit-learn, and copies them into a `Forest`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import Tensor

from .forest import LEAVES, TREES, Forest

MOST_ROWS = 80_000  # of each class: scikit-learn must see every bin among its first 200,000
# A threshold can fall on a value that many rows have, where the last digit of a sum would decide the side.
_CLEARANCE = 1e-5


def at_most(labels: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """A mask of up to `MOST_ROWS` wanted rows of each class, and for all rows how many each stands for."""
    chosen, stands_for = torch.zeros_like(wanted), torch.ones(len(labels))
    for label in (0, 1):
        rows = (wanted & (labels == label)).nonzero().squeeze(1)
        chosen[rows[torch.randperm(len(rows))[:MOST_ROWS]]] = True
        stands_for[rows] = max(1, len(rows) / MOST_ROWS)
    return chosen, stands_for


def grow(features: Tensor, labels: Tensor, weights: Tensor, seed: int) -> Forest:
    """Small leaves and few features a split make the trees differ, which is what helps with scarce labels."""
    varied = (features != features[0]).any(0).nonzero().squeeze(1)
    varied = varied if len(varied) else varied.new_zeros(1)
    booster = HistGradientBoostingClassifier(
        max_iter=TREES,
        max_leaf_nodes=LEAVES,
        min_samples_leaf=5,
        l2_regularization=1,
        max_features=0.15,
        early_stopping=False,
        random_state=seed % 2**32,
    )
    # Weights make scikit-learn's binning many times slower, so the bins are made here.
    codes, edges = _binned(features[:, varied])
    booster.fit(codes.numpy(), labels.numpy(), (weights / weights.mean()).numpy())
    return _as_forest(booster, varied.tolist(), edges)


def _binned(features: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Each value's bin, of up to 255 that hold equal shares, and each feature's edges between the bins."""
    codes, edges = torch.empty(features.shape, dtype=torch.uint8), []
    for index, column in enumerate(features.T.contiguous()):
        ranked = torch.from_numpy(np.sort(column.numpy()))
        gaps = (ranked.diff() > 4 * _CLEARANCE).nonzero().squeeze(1)
        if len(gaps) > 254:
            quantiles = torch.linspace(0, gaps[-1].item(), 255).long()[1:]
            gaps = torch.unique(gaps[torch.searchsorted(gaps, quantiles)])
        edges.append((ranked[gaps] + ranked[gaps + 1]) / 2)
        codes[:, index] = torch.bucketize(column, edges[-1])
    return codes, edges


def _as_forest(booster: Any, columns: Sequence[int], edges: Sequence[Tensor]) -> Forest:
    forest = Forest()
    feature, threshold, paths, value = (
        buffer.numpy() for buffer in (forest.feature, forest.threshold, forest.paths, forest.value)
    )
    # scikit-learn has no public view of these trees. A test holds the copy to its predictions.
    for tree, (predictor,) in enumerate(booster._predictors):
        tests = leaves = 0
        waiting = [(0, np.zeros(LEAVES - 1, np.int8))]
        while waiting:
            index, path = waiting.pop()
            node = predictor.nodes[index]
            if node["is_leaf"]:
                paths[tree, leaves], value[tree, leaves] = path, node["value"]
                value[tree, leaves] += booster._baseline_prediction.item() * (tree == 0)
                leaves += 1
                continue
            feature[tree, tests] = columns[node["feature_idx"]]
            threshold[tree, tests] = edges[node["feature_idx"]][int(node["num_threshold"])]
            for child, side in ((node["left"], 1), (node["right"], -1)):
                waiting.append((child, np.where(np.arange(LEAVES - 1) == tests, side, path).astype(np.int8)))
            tests += 1
    return forest

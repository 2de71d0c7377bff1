"""Ranking and classification metrics for 0/1 labels. Tied scores stand or fall together."""

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Labels = NDArray[np.bool_]


def _curve(scores: Scores, labels: Labels, weights: Scores | None) -> tuple[Scores, Scores, Scores]:
    """The distinct scores, highest first, with the hits and the number flagged at each."""
    order = np.argsort(-scores, kind="stable")
    weights = np.ones(len(scores)) if weights is None else weights[order]
    last = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    return scores[order][last], np.cumsum(labels[order] * weights)[last], np.cumsum(weights)[last]


def average_precision(scores: Scores, labels: Labels, weights: Scores | None = None) -> float:
    _, hits, flagged = _curve(scores, labels, weights)
    return float(np.sum(np.diff(hits, prepend=0) * hits / flagged) / (hits[-1] or 1))


def f1(flagged: Labels, labels: Labels) -> float:
    return float(2 * np.sum(flagged & labels) / max(flagged.sum() + labels.sum(), 1))


def macro_f1(flagged: Labels, labels: Labels) -> float:
    return (f1(flagged, labels) + f1(~flagged, ~labels)) / 2


def best_threshold(scores: Scores, labels: Labels, weights: Scores | None = None) -> float:
    """The middle of the thresholds whose F1 is within a point, or a standard error, of the best.

    The very best point tends to sit at the edge of a plateau, where new data falls off it.
    """
    levels, hits, flagged = _curve(scores, labels, weights)
    quality = 2 * hits / (flagged + hits[-1])
    best = quality.max()
    good = np.flatnonzero(quality >= best - max(0.01, np.sqrt(abs(best * (1 - best)) / hits[-1])))
    return float(levels[good[0]] + levels[min(good[-1] + 1, len(levels) - 1)]) / 2

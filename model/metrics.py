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


def auroc(scores: Scores, labels: Labels) -> float:
    _, hits, flagged = _curve(scores, labels, None)
    rates = [np.append(0, count) / (count[-1] or 1) for count in (hits, flagged - hits)]
    return float(np.trapezoid(*rates))


def recall_at_k(scores: Scores, labels: Labels) -> float:
    """Among the K highest scores, where K is the number of attacks. Ties share the last places."""
    _, hits, flagged = _curve(scores, labels, None)
    return float(np.interp(hits[-1], np.append(0, flagged), np.append(0, hits)) / (hits[-1] or 1))


def precision_recall_curve(scores: Scores, labels: Labels) -> tuple[Scores, Scores]:
    _, hits, flagged = _curve(scores, labels, None)
    return hits / flagged, hits / (hits[-1] or 1)


def precision(flagged: Labels, labels: Labels) -> float:
    return float(np.sum(flagged & labels) / max(flagged.sum(), 1))


def recall(flagged: Labels, labels: Labels) -> float:
    return float(np.sum(flagged & labels) / max(labels.sum(), 1))


def f1(flagged: Labels, labels: Labels) -> float:
    return float(2 * np.sum(flagged & labels) / max(flagged.sum() + labels.sum(), 1))


def macro_f1(flagged: Labels, labels: Labels) -> float:
    return (f1(flagged, labels) + f1(~flagged, ~labels)) / 2


def merit(scores: Scores, labels: Labels, weights: Scores) -> float:
    """What training maximises: the rarer class's average precision, less the squared error.

    The ranking is often perfect long before the classes are well apart.
    """
    ranking = average_precision(*_for_rarer(scores, labels, weights), weights)
    return ranking - float(np.average((scores - labels) ** 2, weights=weights))


def _for_rarer(scores: Scores, labels: Labels, weights: Scores | None) -> tuple[Scores, Labels]:
    """Where nearly all is attack, flagging everything has an F1 near 1: the benign class then tells more."""
    return (-scores, ~labels) if np.average(labels, weights=weights) > 0.5 else (scores, labels)


def best_threshold(scores: Scores, labels: Labels, weights: Scores | None = None) -> float:
    """A threshold whose F1 for the rarer class is within a point, or a standard error, of the best.

    The very best point tends to sit at the edge of a plateau, where new data falls off it. So this is the
    plateau's middle, moved halfway to 0.5, but never below the plateau.
    """
    levels, hits, flagged = _curve(*_for_rarer(scores, labels, weights), weights)
    quality = 2 * hits / (flagged + hits[-1])
    best = quality.max()
    good = np.flatnonzero(quality >= best - max(0.01, np.sqrt(abs(best * (1 - best)) / hits[-1])))
    low, high = sorted(np.abs(levels[[good[0], min(good[-1] + 1, len(levels) - 1)]]))
    return float(max(((low + high) / 2 + 0.5) / 2, low + (high - low) / 10))

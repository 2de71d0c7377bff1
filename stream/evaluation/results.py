"""A model's figures, over the seeds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...model import metrics
from .contenders import Attempt
from .tasks import Task

RECALLS = np.linspace(0.005, 1, 200)


@dataclass
class Result:
    model: str
    level: str
    runs: list[dict[str, float | None]] = field(default_factory=list)  # one a seed
    curves: list[metrics.Scores] = field(default_factory=list)  # the precision at each of `RECALLS`

    def add(self, task: Task, attempt: Attempt) -> None:
        scores = attempt.scores if task.groups is None else np.maximum.reduceat(attempt.scores, task.groups)
        scores, truth = scores[task.counted], task.truth
        flagged = scores >= attempt.threshold
        self.runs.append(
            {
                "precision": metrics.precision(flagged, truth),
                "recall": metrics.recall(flagged, truth),
                "f1": metrics.f1(flagged, truth),
                "macro_f1": metrics.macro_f1(flagged, truth),
                "auroc": metrics.auroc(scores, truth),
                "average_precision": metrics.average_precision(scores, truth),
                "recall_at_k": metrics.recall_at_k(scores, truth),
                "test_examples": len(truth),
                "test_attacks": int(truth.sum()),
            }
        )
        precision, recall = metrics.precision_recall_curve(scores, truth)
        self.curves.append(precision[np.searchsorted(recall, RECALLS)])

    def summary(self) -> dict[str, Any]:
        """Each figure's mean, and under `spread` its standard deviation."""
        known = {name: [run[name] for run in self.runs if run[name] is not None] for name in self.runs[0]}
        means, spread = (
            {name: float(of(np.array(values))) if values else None for name, values in known.items()}
            for of in (np.mean, np.std)
        )
        return {"model": self.model, "level": self.level, **means, "spread": spread, "runs": self.runs}

"""Runs an evaluation: every model, on every level, with every seed."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from ...model.fitting import Recipe
from ..errors import FlowprismError
from ..learning import recipe_for
from .contenders import Attempt, baseline, ours
from .data import Dataset
from .plan import BASELINES, Plan
from .results import Result
from .tasks import Task, make_task

log = logging.getLogger(__name__)


def attempts(task: Task, baselines: Sequence[str], recipe: Recipe, device: torch.device) -> Iterator[Attempt]:
    yield from ours(task, recipe, device)
    for name in BASELINES[task.level]:
        if name in baselines:
            yield baseline(name, task, recipe, device)


def evaluate(data: Dataset, plan: Plan, device: torch.device, recipe: Recipe | None = None) -> list[Result]:
    levels = [level for level in plan.levels if level == "node" or data.kind == "hosts"]
    if not levels:
        raise FlowprismError("this input has no flow level: its records or devices are nodes")
    results: dict[tuple[str, str], Result] = {}
    for level in levels:
        kind = data.kind if level == "node" else "flows"
        for seed in range(plan.seed, plan.seed + plan.seeds):
            windows, parts = data.divided(level, plan.split, seed)
            task = make_task(level, windows, parts, seed, plan.label_share)
            task = data.by_round(task) if kind == "devices" else task
            operations = data.operations(parts, plan.split) if level == "node" else None
            own = recipe_for(kind, replace(recipe or Recipe(), seed=seed, epochs=plan.epochs))
            for attempt in attempts(task, plan.baselines, own, device):
                result = results.setdefault((level, attempt.model), Result(attempt.model, level))
                result.add(task, attempt)
                if operations:
                    result.runs[-1] |= operations.count(attempt.scores, attempt.threshold)
                log.info(
                    "%s, seed %d: %s has F1 %.3f.", kind.title(), seed, attempt.model, result.runs[-1]["f1"]
                )
    return list(results.values())

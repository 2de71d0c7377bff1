"""Trains the default detector: the node model and, where there are flows, the flow model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from ..model.card import Card
from ..model.file import Detector
from ..model.fitting import Epoch
from ..model.flow_model import FlowModel
from ..model.training import Recipe, Report, train, train_edges
from .examples import Lessons
from .settings import Windowing
from .windows.flow_features import FLOW_FEATURES, FLOW_NAMES
from .windows.vocabulary import FEATURES, optional_groups


def recipe_for(level: str, recipe: Recipe) -> Recipe:
    """Hosts and flows may lack fields, and records and devices may not."""
    features = {"hosts": FEATURES, "flows": FLOW_FEATURES}.get(level, ())
    if level == "devices":  # one reading can decide, and there is no other to fall back on
        recipe = replace(recipe, dropout=0)
    if level == "records":  # each is a flow, and on flows the trees are the stronger
        recipe = replace(recipe, architecture=replace(recipe.architecture, tree_share=FlowModel.tree_share))
    return replace(recipe, optional=list(optional_groups(features).values()))


def card_for(lessons: Lessons, windowing: Windowing) -> Card:
    return Card(
        lessons.features,
        windowing.window,
        windowing.step,
        windowing.window_records,
        FLOW_NAMES if lessons.flows else [],
        lessons.columns,
    )


def fit(
    lessons: Lessons,
    windowing: Windowing,
    recipe: Recipe,
    device: torch.device,
    progress: Callable[[str, Epoch], object] = lambda *_: None,
) -> tuple[Detector, dict[str, Report]]:
    """Progress and the reports are by level: `hosts` and `flows`, or `records`."""
    level, flows, reports = "records" if lessons.columns else "hosts", None, {}
    nodes, reports[level] = train(lessons.nodes, recipe_for(level, recipe), device, partial(progress, level))
    if lessons.flows:
        flows, reports["flows"] = train_edges(
            lessons.flows, recipe_for("flows", recipe), device, partial(progress, "flows")
        )
    return Detector(card_for(lessons, windowing), nodes, flows), reports

"""Trains the model of optical devices, and keeps a given model's other parts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...model.adapting import Lesson, Windows, adapt
from ...model.examples import Examples
from ...model.file import Detector
from ...model.fitting import Progress
from ...model.training import Recipe, Report, train
from ..alerts.allowlist import Allowlist
from ..alerts.incidents import Incidents
from ..alerts.stage import Scorer
from ..feedback.budget import Setting, within_budget
from ..feedback.rehearsal import REHEARSING, Rehearsal
from ..flows import DEFAULT_SITE
from ..learning import recipe_for
from .examples import device_graphs, failure_parts
from .features import DEVICE_NAMES
from .rounds import Rounds
from .scoring import findings, score_rounds

_SURE = 0.9  # the score from which a device may really have a fault, and is not taken for sound
_MOST_NODES = 500_000  # that fitting learns from


def from_labels(
    base: Scorer, windows: Sequence[Rounds], recipe: Recipe, progress: Progress
) -> tuple[Detector, Report]:
    """Failures tend to come late in a capture, so the latest quarter of them validates."""
    graphs = [graph for rounds in windows for graph in device_graphs(rounds)]
    examples = Examples(graphs, seed=recipe.seed, val_mask=failure_parts(graphs, [0.75]) == 1)
    model, report = train(examples, recipe_for("devices", recipe), base.model.device, progress)
    card = replace(base.card, device_features=DEVICE_NAMES, device_thresholds={})
    return replace(base.detector, card=card, devices=model), report


def without_labels(
    base: Scorer, windows: Sequence[Rounds], budgets: Mapping[str, float], seed: int
) -> tuple[Detector, dict[str, Setting]]:
    """Learns that what the base model is unsure of here is normal, and sets each site's threshold."""
    detector, columns = base.optical, base.device_columns
    assert detector.devices
    graphs = [graph for rounds in windows for graph in device_graphs(rounds)]
    graphs = graphs[:: sum(len(graph.y) for graph in graphs) // _MOST_NODES + 1]
    own = Windows([graph.update({"x": graph.x[:, columns]}) for graph in graphs])
    sound = (own.scores(detector.devices) < _SURE) * 1.0
    lessons = [
        Lesson(own, sound * 0, 3 * sound / max(sound.sum(), 1)),
        Rehearsal(REHEARSING, columns, optical=True).lesson(),
    ]
    model, sites = adapt(detector.devices, lessons, seed), defaultdict(list)
    for rounds in windows:
        sites[rounds.site].append((rounds, score_rounds(model, columns, rounds)))

    def setting(site: str) -> Setting:
        def count(threshold: float) -> int:
            incidents = Incidents()
            found = (
                f
                for scored in sites[site]
                for f in findings(*scored, threshold, incidents, Allowlist(), Counter())
            )
            return sum(status == "open" for finding in found for status, _, _ in finding.told)

        starts = np.concatenate([rounds.starts for rounds, _ in sites[site]])
        return within_budget(count, starts, 0, budgets.get(site, budgets[DEFAULT_SITE]), model.threshold)

    settings = {site: setting(site) for site in sites}
    card = replace(detector.card, device_thresholds={site: own.threshold for site, own in settings.items()})
    return replace(detector, card=card, devices=model), settings

"""What an incident's page says, gathered from its alerts. Earlier releases' alerts give less."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from markupsafe import Markup

from ..alerts.alert import Alert
from ..flows import MEASURES, SECOND, from_iso
from ..optical.features import SIGNALS
from ..windows.vocabulary import COLUMN, FEATURES
from . import drawings
from .charts import over_time
from .index import Incident, Index, Judgement
from .wording import measured, number

_MUCH = 3  # times a host's usual
_UNITS = {"in_power": " (dBm)", "out_power": " (dBm)", "osnr": " (dB)", "ber": "", "q": " (dB)"}


@dataclass(frozen=True)
class Comparison:
    words: str
    value: str
    usual: str = ""  # for this host
    typical: str = ""  # of the model's benign senders, or of a device's own baseline
    times: float = 0  # the value over the usual, if that is much


@dataclass(frozen=True)
class Plot:
    title: str
    chart: Markup
    level: str  # what its dashed line stands for


@dataclass
class Story:
    incident: Incident
    alerts: list[Alert]
    left_out: int  # alerts from the middle of a very long incident
    shown: Alert  # whose evidence it is
    judgements: list[Judgement]
    score: Plot | None = None
    comparisons: list[Comparison] = field(default_factory=list)
    neighbourhood: drawings.Drawing | None = None
    path: drawings.Drawing | None = None
    readings: list[Plot] = field(default_factory=list)


def story_of(index: Index, incident: Incident, chosen: str = "") -> Story:
    """With the evidence of the chosen alert, or else of the first that had the incident's present kind."""
    stored, left_out = index.alerts(incident.id, chosen)
    alerts = [alert for alert, _ in stored]
    shown = min(alerts, key=lambda a: (a.status == "closed", a.id != chosen, a.kind != incident.kind))
    story, evidence = Story(incident, alerts, left_out, shown, index.judgements(incident.id)), shown.evidence
    if not incident.kind.endswith("_silent"):
        story.score = _score(alerts, evidence.get("threshold"))
    story.comparisons = _comparisons(shown)
    if "neighbourhood" in evidence:
        found = evidence["neighbourhood"]
        story.neighbourhood = drawings.neighbourhood(incident.node, found, evidence["metapaths"])
    if len(evidence.get("path", ())) > 1:
        story.path = drawings.fibre_path(evidence)
    if "readings" in evidence:
        story.readings = _readings(alerts, evidence)
    return story


def _score(alerts: Sequence[Alert], threshold: float | None) -> Plot:
    # A closing alert's own score is the incident's highest, and not its last window's.
    told = [alert for alert in alerts if alert.status != "closed"] or alerts
    scores = {from_iso(alert.window_start): alert.score for alert in told}
    scores |= {
        from_iso(start): score for alert in alerts for start, score in alert.evidence.get("scores", ())
    }
    title = f"Score over time, from {min(scores.values()):.2f} to {max(scores.values()):.2f}"
    level = "" if threshold is None else f"threshold, {threshold:g}"
    return Plot(title, over_time(title, scores, threshold, (0, 1)), level)


def _comparisons(alert: Alert) -> list[Comparison]:
    own = {feature["name"]: feature for feature in alert.evidence.get("usual", ())}
    standing = {feature["name"]: feature for feature in alert.evidence.get("features", ())}
    rows = []
    for name in standing | own:
        feature = standing.get(name, {}) | own.get(name, {})
        words, show = name, number
        if alert.role == "device" and name in SIGNALS:
            if feature["value"] is None:
                continue
            words = SIGNALS[name].words + _UNITS[name]
        elif alert.role != "record" and name in COLUMN:
            known = FEATURES[COLUMN[name]]
            if name.removesuffix("_rise") in own.keys() - {name}:
                continue  # that row says the same
            words, show = measured(known.words), known.shown  # type: ignore[assignment]
        usual, typical = (show(feature[key]) if key in feature else "" for key in ("usual", "typical"))
        times = feature["value"] / max(feature["usual"], 1) if "usual" in feature else 0
        words = words if words == name else words[0].upper() + words[1:]  # a table's column stays as it is
        rows.append(Comparison(words, show(feature["value"]), usual, typical, times * (times >= _MUCH)))
    return sorted(rows, key=lambda row: not row.times)


def _readings(alerts: Sequence[Alert], evidence: dict[str, Any]) -> list[Plot]:
    """Each alert has the readings that came just before it. Those that moved are plotted first."""
    device = evidence["readings"]["device"]
    series: dict[str, dict[int, float]] = defaultdict(dict)
    for readings in (alert.evidence.get("readings") for alert in alerts):
        if readings and readings["device"] == device:
            start = from_iso(readings["start"])
            times = [start + round(seconds * SECOND) for seconds in readings["seconds"]]
            for name in readings.keys() & MEASURES:
                series[name] |= {t: v for t, v in zip(times, readings[name], strict=True) if v is not None}
    baselines = {feature["name"]: feature["typical"] for feature in evidence["features"]}
    plots = []
    for name in sorted(series, key=lambda name: (name not in baselines, MEASURES.index(name))):
        words, level = SIGNALS[name].words + _UNITS[name], baselines.get(name)
        title = f"{words[0].upper()}{words[1:]} at {device}"
        chart = over_time(
            title, series[name], level, least=3 * SIGNALS[name].least, logarithmic=name == "ber"
        )
        plots.append(Plot(title, chart, "" if level is None else f"baseline, {level:g}"))
    return plots

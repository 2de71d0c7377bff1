"""Charts over time, as SVG that the page's own style sheet colours."""

import math
from collections.abc import Mapping
from itertools import pairwise
from xml.etree import ElementTree

import pygal
from markupsafe import Markup

from ..flows import SECOND
from . import wording

_WIDTH, _HEIGHT = 440, 190
_MOST_POINTS, _MOST_DOTS = 300, 40
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400)  # seconds
_TICKS = 5


def over_time(
    title: str,
    values: Mapping[int, float],
    level: float | None = None,
    limits: tuple[float, float] | None = None,
    least: float = 0,
    logarithmic: bool = False,
) -> Markup:
    """`values` are by microseconds. `level` is drawn as a dashed line, and a gap in time stays a gap.

    Without `limits`, the axis spans at least `least`, so that noise looks as small as it is.
    """
    scale = math.log10 if logarithmic else float
    points = _thinned(sorted((time / SECOND, scale(value)) for time, value in values.items()))
    gaps = sorted(after[0] - before[0] for before, after in pairwise(points))
    pace = gaps[len(gaps) // 2] if gaps else 60
    first, last = points[0][0] - pace / 2, points[-1][0] + pace / 2
    heights = [height for _, height in points] + ([] if level is None else [scale(level)])
    room = max(least - (max(heights) - min(heights)), 0) / 2
    marks = _marks(*limits or (min(heights) - room, max(heights) + room), whole=logarithmic)

    chart = pygal.XY(
        width=_WIDTH,
        height=_HEIGHT,
        margin=6,
        margin_right=24,
        style=pygal.style.Style(label_font_size=12, major_label_font_size=12),
        css=[],
        js=[],
        show_legend=False,
        allow_interruptions=True,
        truncate_label=-1,
        xrange=(first, last),
        range=(marks[0], marks[-1]),
        x_labels=_times(first, last, pace),
        y_labels=[{"value": y, "label": f"1e{y:.0f}" if logarithmic else wording.number(y)} for y in marks],
    )
    line: list[tuple[float, float | None]] = [points[0]]
    for before, after in pairwise(points):
        line += [(after[0], None), after] if after[0] - before[0] > 3 * pace else [after]
    chart.add("", line, show_dots=len(points) <= _MOST_DOTS or gaps[-1] > 3 * pace, dots_size=3)
    if level is not None:
        chart.add("", [(first, scale(level)), (last, scale(level))], show_dots=False)
    return _bare(ElementTree.fromstring(chart.render()), title)


def _thinned(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Each stretch keeps its lowest and its highest, so that no dip or spike is lost."""
    size = 2 * len(points) // _MOST_POINTS + 1
    stretches = (points[start : start + size] for start in range(0, len(points), size))
    return sorted({pick(own, key=lambda point: point[1]) for own in stretches for pick in (min, max)})


def _marks(low: float, high: float, whole: bool) -> list[float]:
    """Round values from at most `low` to at least `high`."""
    rough = max(high - low, 1) / 4
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 2.5, 5, 10) if unit * factor >= rough)
    step = math.ceil(step) if whole else step
    first = math.floor(low / step)
    return [step * n for n in range(first, max(math.ceil(high / step), first + 2) + 1)]


def _times(first: float, last: float, pace: float) -> list[dict[str, object]]:
    rough = max((last - first) / _TICKS, pace)
    step = next((step for step in _STEPS if step >= rough), math.ceil(rough / 86_400) * 86_400)
    part = slice(5, 10) if step >= 86_400 else slice(11, 16 if step >= 60 else 19)
    ticks = range(math.ceil(first / step) * step, math.floor(last) + 1, step) or [round(first)]
    return [{"value": tick, "label": wording.moment(tick * SECOND)[part]} for tick in ticks]


def _bare(chart: ElementTree.Element, title: str) -> Markup:
    """Without pygal's script, styles and tooltips, which the content security policy would refuse."""
    for element in chart.iter():
        element.tag = element.tag.rpartition("}")[2]
    for parent in list(chart.iter()):
        parent[:] = [
            child
            for child in parent
            if child.tag not in ("defs", "title", "desc", "rect")
            and "tooltip-overlay" not in child.get("class", "")
        ]
    chart.attrib = {"viewBox": chart.attrib["viewBox"], "class": "chart", "role": "img", "aria-label": title}
    return Markup(ElementTree.tostring(chart, "unicode"))

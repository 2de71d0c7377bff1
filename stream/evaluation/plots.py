"""An evaluation's results as pictures. matplotlib is an optional extra."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from .plan import OURS
from .results import RECALLS, Result
from .tables import QUALITY

_SHOWN = ("average_precision", "f1", "macro_f1")


def plot(results: Sequence[Result], folder: Path) -> list[Path]:
    """One file a level: the precision-recall curves, and each seed's main figures."""
    written = []
    for level in dict.fromkeys(result.level for result in results):
        own = [result for result in results if result.level == level]
        figure = Figure((13, 4.5), layout="constrained")
        curves, *panels = figure.subplots(1, 1 + len(_SHOWN), width_ratios=[2.2, *[1] * len(_SHOWN)])
        for row, (result, dashes) in enumerate(zip(own, cycle(("-", "--", "-.", ":")), strict=False)):
            colour, width = ("black", 2.4) if result.model == OURS else (f"C{row - 1}", 1.3)
            curves.plot(
                RECALLS, np.mean(result.curves, 0), dashes, color=colour, lw=width, label=result.model
            )
            for panel, name in zip(panels, _SHOWN, strict=True):
                panel.plot(
                    [run[name] for run in result.runs], [row] * len(result.runs), "o", c=colour, alpha=0.6
                )
        curves.set(xlabel="recall", ylabel="precision", title=f"{level.title()}s: mean over the seeds")
        curves.legend(loc="lower left")
        for panel, name in zip(panels, _SHOWN, strict=True):
            panel.set_yticks(range(len(own)), [result.model * (panel is panels[0]) for result in own])
            panel.set(title=f"{QUALITY[name]}, by seed", ylim=(len(own) - 0.5, -0.5))
            panel.locator_params("x", nbins=3)
            panel.grid(axis="y", alpha=0.3)
        written.append(folder / f"{level}s.png")
        figure.savefig(written[-1], dpi=130)
    return written

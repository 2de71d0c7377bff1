"""Learns a candidate from verdicts, and compares it with the current model on what it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np
import torch
from numpy.typing import NDArray

from ...model.adapting import Lesson, Windows, adapt
from ...model.file import Detector
from ...model.host_model import HostModel
from ..alerts.stage import Scorer
from ..windows.grouping import Index
from .joining import Joined
from .rehearsal import CHECKING, REHEARSING, Rehearsal, kept_graph

FEWEST_VERDICTS, FEWEST_CORRECTIONS = 5, 2
_ALIKE = 6.0  # the distance in scaled features within which two hosts behave alike
_BLUR = 0.3
_STRENGTHS = (0.1, 0.02)  # of all verdicts together, where all rehearsed attacks weigh 1; tried in turn


@dataclass(frozen=True)
class Figure:
    name: str
    current: float
    candidate: float
    share: bool  # else a count
    rule: str
    passes: bool


class TooFew(Exception):
    """There is nothing sound to learn from. The message says why."""


class Retraining:
    """Of the model of hosts or, if `optical`, of devices."""

    def __init__(self, scorer: Scorer, joined: Joined, optical: bool = False) -> None:
        detector, columns = (
            (scorer.optical, scorer.device_columns) if optical else (scorer.detector, scorer.columns)
        )
        self._detector, self._columns, self._optical = detector, columns, optical
        self._model = model = detector.devices if optical and detector.devices else detector.hosts
        thresholds = detector.card.device_thresholds if optical else detector.card.site_thresholds
        if len(joined.judged) < FEWEST_VERDICTS:
            raise TooFew(
                f"{len(joined.judged)} verdicts have a kept window, and retraining needs {FEWEST_VERDICTS}"
            )
        sizes = [len(window.senders) for window in joined.windows]
        self._windows = Windows([kept_graph(window, columns) for window in joined.windows])
        self._scores = self._windows.scores(model)
        self._thresholds = np.repeat([thresholds.get(w.site, model.threshold) for w in joined.windows], sizes)
        self._points = model.scaler(self._windows.features.to(model.device)).cpu()
        firsts = np.cumsum([0, *sizes])
        rows = [
            np.array([firsts[window] + node for window, node in judged.places]) for judged in joined.judged
        ]
        self._unjudged = np.concatenate([window.senders for window in joined.windows])
        self._unjudged[np.concatenate(rows)] = False
        self._spare = np.arange(len(sizes)).repeat(sizes) % 4 == 3  # its unjudged hosts are not trained on

        attack = np.array([judged.verdict.attack for judged in joined.judged], bool)
        sound = self._not_outvoted(rows, attack)
        self.outvoted = [
            judged.verdict for judged, kept in zip(joined.judged, sound, strict=True) if not kept
        ]
        self._rows, self._attack = [rows[index] for index in np.flatnonzero(sound)], attack[sound]
        wrong = self._right(self._scores) < 0.5
        if wrong.sum() < FEWEST_CORRECTIONS:
            raise TooFew(
                f"the model disagrees with {wrong.sum()} of the {len(wrong)} verdicts, and retraining "
                f"needs {FEWEST_CORRECTIONS} such"
            )
        hosts = [judged.host for judged, kept in zip(joined.judged, sound, strict=True) if kept]
        self._held = _held_out(hosts, wrong)

    def _not_outvoted(self, rows: list[Index], attack: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """People err. A verdict needs a majority among those on hosts that behave alike."""
        centres = torch.stack([self._points[own].median(0).values for own in rows])
        votes = torch.tensor(np.where(attack, 1.0, -1.0)).float()
        near = torch.cat(
            [(torch.cdist(some, centres) <= _ALIKE).float() @ votes for some in torch.split(centres, 1024)]
        )
        return (near * votes > 0).numpy()

    def _right(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each verdict, how far the scores agree. One flagged window makes an incident."""
        over = scores >= self._thresholds
        return np.array(
            [float(over[rows].any() == attack) for rows, attack in zip(self._rows, self._attack, strict=True)]
        )

    def _lessons(self, strength: float, per_host: float) -> list[Lesson]:
        """The verdicts; and other hosts' present scores, unless a verdict puts those in doubt."""
        targets, weights = np.full(len(self._scores), np.nan), np.zeros(len(self._scores))
        taught = np.flatnonzero(~self._held)
        for index in taught:
            targets[self._rows[index]] = self._attack[index]
            weights[self._rows[index]] = strength / len(taught) / len(self._rows[index])
        anchored, over = self._unjudged & ~self._spare, self._scores >= self._thresholds
        for attack in (False, True):
            examples = np.flatnonzero((weights > 0) & (targets == attack) & (over != attack))
            doubted = np.flatnonzero(anchored & (self._scores >= 0.05 if not attack else ~over))
            if len(examples) and len(doubted):
                examples = examples[:: len(examples) // 2000 + 1]
                nearest = [
                    torch.cdist(some, self._points[examples]).amin(1)
                    for some in torch.split(self._points[doubted], 4096)
                ]
                anchored[doubted] = torch.cat(nearest).numpy() > _ALIKE / (1 + attack)
        anchors = anchored * min(per_host, 10 / max(anchored.sum(), 1))
        return [Lesson(self._windows, targets, weights, _BLUR), Lesson(self._windows, targets, anchors)]

    def candidates(self, seed: int) -> Iterator[tuple[Detector, list[Figure]]]:
        """Each follows the verdicts less closely than the one before."""
        current = self._model
        rehearsal, check = (
            Rehearsal(series, self._columns, self._optical) for series in (REHEARSING, CHECKING)
        )
        remembered, before = rehearsal.lesson(), check.flagged(current)
        for strength in _STRENGTHS:
            model = adapt(current, [*self._lessons(strength, rehearsal.weights.max()), remembered], seed)
            candidate = (
                replace(self._detector, devices=model)
                if self._optical
                else replace(self._detector, hosts=model)
            )
            yield candidate, self._compare(model, before, check.flagged(model))

    def _compare(
        self, model: HostModel, before: tuple[float, float], after: tuple[float, float]
    ) -> list[Figure]:
        scores = self._windows.scores(model)
        right = [self._right(own) for own in (self._scores, scores)]
        (old, new), (old_attacks, new_attacks) = (
            [own[held].sum() for own in right] for held in (self._held, self._held & self._attack)
        )
        quiet = self._unjudged & self._spare & (self._scores < self._thresholds)
        woken = float((scores >= self._thresholds)[quiet].sum() / max(quiet.sum(), 1))
        attacks = (self._held & self._attack).sum()
        return [
            Figure(
                f"held-out verdicts met, of {self._held.sum()}", old, new, False, "must rise", bool(new > old)
            ),
            Figure(
                f"held-out attacks found, of {attacks}",
                old_attacks,
                new_attacks,
                False,
                "may not fall",
                bool(new_attacks >= old_attacks),
            ),
            Figure(
                "generated attacks found",
                before[0],
                after[0],
                True,
                "may fall 1 point",
                after[0] >= before[0] - 0.01,
            ),
            Figure(
                "generated benign nodes flagged",
                before[1],
                after[1],
                True,
                "may rise 0.05",
                after[1] <= before[1] + 0.0005,
            ),
            Figure("your quiet nodes flagged", 0, woken, True, "may rise 0.5", woken <= 0.005),
        ]


def _held_out(hosts: list[str], wrong: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A third of the verdicts that correct the model, and of the others: by host, where there are several."""
    held = np.zeros(len(hosts), bool)
    for members in (np.flatnonzero(wrong), np.flatnonzero(~wrong)):
        names = [hosts[index] for index in members]
        names = names if len(set(names)) > 1 else [str(index) for index in members]
        chosen = set(sorted(set(names), key=lambda name: crc32(name.encode()))[1::3])
        held[members] = [name in chosen for name in names]
    return held

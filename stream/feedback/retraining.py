"""Learns a candidate from verdicts, and compares it with the current model on what it has not seen."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from zlib import crc32

import networkx as nx
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...model.adapting import Lesson, Windows, adapt
from ...model.file import Detector
from ...model.host_model import HostModel
from ...model.likenesses import Likenesses, difference
from ..alerts.stage import Scorer
from ..windows.grouping import Index
from ..windows.vocabulary import CONDUCT, VOLUMES
from .joining import Joined
from .rehearsal import CHECKING, REHEARSING, Rehearsal, kept_graph

FEWEST_VERDICTS, FEWEST_CORRECTIONS = 5, 2
_ALIKE = 0.8  # the difference in scaled conduct within which two hosts behave alike
# Tried in turn: a likeness's reach, and the weight of the missed attacks where all rehearsed ones weigh 1.
_BOLDNESS = ((4.5, 0.1), (2.5, 0.05), (1.7, 0.02))


@dataclass(frozen=True)
class Figure:
    name: str
    current: float
    candidate: float
    share: bool  # else a count
    rule: str
    passes: bool

    def __post_init__(self) -> None:
        vars(self).update(current=float(self.current), candidate=float(self.candidate))  # not numpy's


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
                f"retraining needs {FEWEST_VERDICTS} with a kept window, and has {len(joined.judged)}"
            )
        sizes = [len(window.senders) for window in joined.windows]
        self._windows = Windows([kept_graph(window, columns) for window in joined.windows])
        self._scores = self._windows.scores(model)
        self._thresholds = np.repeat([thresholds.get(w.site, model.threshold) for w in joined.windows], sizes)
        self._points = model.scaler(self._windows.features.to(model.device)).cpu()
        names = detector.card.device_features if optical else detector.card.features
        self._conduct = torch.tensor([name.endswith("_change") or name in CONDUCT for name in names])
        # A host's other traffic moves its counts and shares, but hardly the volumes of a job that alerts.
        slack = torch.tensor([0.005 if name in VOLUMES else 0.1 for name in names])
        self._slack = slack.where(self._conduct, torch.inf)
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
        self._wrong = wrong = self._right(self._scores) < 0.5
        if wrong.sum() < FEWEST_CORRECTIONS:
            raise TooFew(
                f"the model disagrees with {wrong.sum()} of the {len(wrong)} verdicts, and retraining "
                f"needs {FEWEST_CORRECTIONS} such"
            )
        hosts = [judged.host for judged, kept in zip(joined.judged, sound, strict=True) if kept]
        self._held = _held_out(hosts, wrong)

    def _alike(self, some: Tensor, others: Tensor) -> Tensor:
        """[some, others]"""
        parts = torch.split(some[:, self._conduct], 100_000 // (len(others) + 1) + 1)
        return torch.cat([difference(part[:, None] - others[:, self._conduct]) <= _ALIKE for part in parts])

    def _centres(self, rows: Sequence[Index]) -> Tensor:
        return torch.stack([self._points[own].median(0).values for own in rows])

    def _not_outvoted(self, rows: list[Index], attack: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """People err. A verdict needs a majority among those on hosts that behave alike."""
        centres, votes = self._centres(rows), torch.tensor(np.where(attack, 1.0, -1.0)).float()
        return (self._alike(centres, centres).float() @ votes * votes > 0).numpy()

    def _right(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each verdict, how far the scores agree. One flagged window makes an incident."""
        over = scores >= self._thresholds
        return np.array(
            [float(over[rows].any() == attack) for rows, attack in zip(self._rows, self._attack, strict=True)]
        )

    def _likenesses(self, reach: float) -> Likenesses:
        """The model's own, and one for each behaviour that false alerts share. None holds an attack."""
        taught, over = ~self._held, self._scores >= self._thresholds
        cleared = [self._rows[index] for index in np.flatnonzero(taught & ~self._attack & self._wrong)]
        cleared = [rows[over[rows]] for rows in cleared]
        groups = []
        if cleared:
            centres = self._centres(cleared)
            alike = nx.from_numpy_array(self._alike(centres, centres).numpy())
            groups = [
                np.concatenate([cleared[n] for n in own])
                for own in nx.connected_components(alike)
                if len(own) > 1
            ]
        found = Likenesses.around([self._points[rows] for rows in groups], self._slack, reach)
        found = deepcopy(self._model.likenesses).cpu().joined(found) if self._model.likenesses else found
        attacks = [self._rows[index] for index in np.flatnonzero(taught & self._attack)]
        return found.sparing(self._points[np.concatenate(attacks) if attacks else []])

    def _lessons(self, strength: float, per_host: float) -> list[Lesson]:
        """The missed attacks; and all other hosts' present scores, unless they behave like one of those."""
        targets, weights = np.full(len(self._scores), np.nan), np.zeros(len(self._scores))
        anchored = self._unjudged & ~self._spare
        missed = [self._rows[index] for index in np.flatnonzero(~self._held & self._attack & self._wrong)]
        for rows in missed:
            targets[rows], weights[rows] = 1, strength / len(missed) / len(rows)
        anchored[anchored] = ~self._alike(self._points[anchored], self._centres(missed)).any(1).numpy()
        for index in np.flatnonzero(~self._held & ~(self._attack & self._wrong)):
            anchored[self._rows[index]] = True
        anchors = anchored * min(per_host, 10 / max(anchored.sum(), 1))
        return [Lesson(self._windows, targets, own) for own in (weights, anchors)]

    def candidates(self, seed: int) -> Iterator[tuple[Detector, list[Figure]]]:
        """Each is more cautious than the one before.

        False alerts become likenesses. Teaching them to the network made it miss attacks that only the
        site's own traffic would have shown.
        """
        check, rehearsal = Rehearsal(CHECKING, self._columns, self._optical), None
        before = check.flagged(self._model)
        for reach, strength in _BOLDNESS:
            model = deepcopy(self._model)
            if (~self._held & self._attack & self._wrong).any():
                rehearsal = rehearsal or Rehearsal(REHEARSING, self._columns, self._optical)
                model = adapt(
                    model, [*self._lessons(strength, rehearsal.weights.max()), rehearsal.lesson()], seed
                )
            model.likenesses = self._likenesses(reach).to(model.device)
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

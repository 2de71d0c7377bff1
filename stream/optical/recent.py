"""Every device's latest readings, so that an alert can show what came before its fault."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..flows import MEASURES, SECOND, iso_time
from .features import LEVEL, reading
from .rounds import Rounds

_ROUNDS = 72  # six minutes at a usual pace, which is more than lies between two alerts of an incident
_MOST = 400_000  # rounds times devices: 8 MB of a checkpoint


@dataclass
class Readings:
    devices: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)  # of the rounds
    levels: list[NDArray[np.float32]] = field(default_factory=list)  # each round's [measures, devices]

    def observe(self, rounds: Rounds, index: int) -> None:
        if index == 0 and rounds.devices != self.devices:
            known = {name: number for number, name in enumerate(self.devices)}
            places = [known.get(name, -1) for name in rounds.devices]
            self.levels = [
                np.pad(old, [(0, 0), (0, 1)], constant_values=np.nan)[:, places] for old in self.levels
            ]
            self.devices = rounds.devices
        start = int(rounds.starts[index])
        if self.starts and start < self.starts[-1]:  # an old capture is being replayed
            self.starts, self.levels = [], []
        self.starts.append(start)
        self.levels.append(rounds.features[LEVEL, rounds.of_round(index)].copy())
        kept = min(_ROUNDS, _MOST // max(len(self.devices), 1))
        del self.starts[:-kept], self.levels[:-kept]

    def evidence(self, device: str) -> dict[str, Any]:
        if device not in self.devices:
            return {}
        number = self.devices.index(device)
        series = np.array([levels[:, number] for levels in self.levels]).T
        return {
            "readings": {
                "device": device,
                "start": iso_time(self.starts[0]),
                "seconds": [round((start - self.starts[0]) / SECOND, 3) for start in self.starts],
                **{
                    name: [reading(measure, level) for level in series[measure].tolist()]
                    for measure, name in enumerate(MEASURES)
                    if not np.isnan(series[measure]).all()
                },
            }
        }

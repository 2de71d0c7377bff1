"""Compares each device with its own history. Everything is in decibels, and BER in decades."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..flows import MEASURES, SECOND
from ..readers.telemetry import DARK

Values = NDArray[Any]


class Signal(NamedTuple):
    words: str
    unit: str
    least: float  # the smallest change that can be a fault
    worse: int  # the direction in which it passes a limit


SIGNALS = {
    "in_power": Signal("input power", "dB", 1.5, -1),
    "out_power": Signal("output power", "dB", 1.5, -1),
    "osnr": Signal("OSNR", "dB", 3.0, -1),
    "ber": Signal("pre-FEC BER", "decades", 1.0, 1),
    "q": Signal("Q", "dB", 1.5, -1),
    "span_loss": Signal("span loss", "dB", 1.5, 1),
    "gain": Signal("gain", "dB", 1.5, -1),
}
IN, OUT, OSNR, BER, Q, SPAN, GAIN = range(len(SIGNALS))
LIMITS = {"in_power": -32.0, "osnr": 12.0, "ber": 0.01, "q": 6.0, "drift": 6.0}
# A change, the same in units of what is tolerated, and the level above the floor.
DEVICE_NAMES = [
    *(f"{signal}_{what}" for what in ("change", "excess") for signal in SIGNALS),
    *(f"{measure}_level" for measure in MEASURES),
    *("past_limit", "rounds_off", "receiver"),
]
CHANGE, EXCESS = slice(0, len(SIGNALS)), slice(len(SIGNALS), 2 * len(SIGNALS))
LEVEL = slice(2 * len(SIGNALS), 2 * len(SIGNALS) + len(MEASURES))
PAST_LIMIT, ROUNDS_OFF, RECEIVER = range(LEVEL.stop, len(DEVICE_NAMES))
FLOORS = np.array([DARK, DARK, 0, -15, 0])[:, None]

_SETTLING = 10  # readings before a signal is judged
_MEMORY, _LEAST_MEMORY = 600 * SECOND, 30  # of the baseline: so long, and at least so many readings
_SIGMAS = 5
_MOST_TOLERATED = 3  # times the least: a line that keeps swinging must not come to tolerate anything
_MOST_OFF = 3
_LEAST = np.array([signal.least for signal in SIGNALS.values()])[:, None]
_WORSE = np.array([signal.worse for signal in SIGNALS.values()])[:, None]


@dataclass
class Baselines:
    """Columns are devices, and rows are signals."""

    count: Values
    mean: Values
    variance: Values
    anchor: Values  # the mean once it had settled, which drift is measured from
    off_since: Values  # [devices]: microseconds, or 0
    rounds_off: Values  # [devices]
    span_off: Values  # [devices]: readings in a row in which the loss of its span explained its input

    @classmethod
    def empty(cls) -> "Baselines":
        return cls(*np.zeros((4, len(SIGNALS), 0)), *np.zeros((3, 0), np.int64))

    def grow(self, devices: int) -> None:
        for field in fields(self):
            values = getattr(self, field.name)
            setattr(
                self,
                field.name,
                np.concatenate([values, np.zeros((*values.shape[:-1], devices), values.dtype)], -1),
            )

    def keep(self, devices: Values) -> None:
        for field in fields(self):
            setattr(self, field.name, getattr(self, field.name)[..., devices])

    def observe(
        self, signals: Values, fresh: Values, elapsed: Values, now: int, limits: Values, rebase: int
    ) -> Values:
        """One round's features, [features, devices]. The baseline stands still while a signal is off it."""
        settled = self.count >= _SETTLING
        change = np.where(settled, signals - self.mean, np.nan)
        excess = change / np.clip(_SIGMAS * np.sqrt(self.variance), _LEAST, _MOST_TOLERATED * _LEAST)
        off = np.abs(excess) > 1
        # Only a signal that began inside its limit can pass it: an unused port is dark for good.
        beyond = np.where(
            (self.anchor - limits[:-1]) * _WORSE < 0, (signals - limits[:-1]) * _WORSE / _LEAST, np.nan
        )
        drift = (np.abs(signals - self.anchor) - limits[-1]) / _LEAST
        past = np.fmax.reduce(np.where(settled, np.fmax(beyond, drift), np.nan)[:SPAN], initial=-1)

        any_off, heard = off.any(0) | (past > 0), fresh.any(0)
        self.off_since = np.where(any_off, np.where(self.off_since, self.off_since, now), 0)
        self.rounds_off = np.minimum(self.rounds_off + heard, _MOST_OFF) * any_off
        self.span_off = (self.span_off + fresh[SPAN]) * (off[SPAN] & (change[SPAN] * change[IN] < 0))
        features = [
            change,
            excess,
            signals[:SPAN] - FLOORS,
            [past.clip(-1, 1) + 2 * (past > 0), self.rounds_off],
        ]

        learn = fresh & ~np.isnan(signals) & ~off.any(0)
        self.count += learn
        rate = (
            np.maximum(1 / np.maximum(self.count, 1), np.minimum(elapsed / _MEMORY, 1 / _LEAST_MEMORY))
            * learn
        )
        step = np.where(learn, signals - self.mean, 0)
        self.mean += rate * step
        self.variance += rate * (np.where(self.count > 1, step**2, 0) - self.variance)
        self.anchor = np.where(settled, self.anchor, self.mean)
        if rebase:
            self.count[:, any_off & (now - self.off_since >= rebase)] = 0
        return np.concatenate([*features, [(self.count[BER] + self.count[Q] > 0)]], dtype=np.float32)


def reading(measure: int, level: float) -> float | None:
    """A level feature as the device reported it."""
    value = level + float(FLOORS[measure, 0])
    return None if np.isnan(value) else float(f"{10**value:.2g}") if measure == BER else round(value, 1)


def limits_of(given: Mapping[str, float]) -> Values:
    """One a signal, NaN where it has none, and then the limit on drift."""
    limits = LIMITS | dict(given)
    limits["ber"] = float(np.log10(limits["ber"]))
    return np.array([limits.get(name, np.nan) for name in (*SIGNALS, "drift")])[:, None]


def signals_of(readings: Values, fibres: Values) -> Values:
    """From each device's latest readings [measures, devices], and the fibres [2, count] between them."""
    launched = np.bincount(fibres[1], 10 ** (readings[OUT, fibres[0]] / 10), readings.shape[1])
    with np.errstate(divide="ignore"):
        launched = np.where(launched > 0, 10 * np.log10(launched), np.nan)
    # The loss of a span that nothing is sent into says nothing.
    span = np.where(launched > DARK + 20, launched - readings[IN], np.nan)
    return np.concatenate([readings, [span, readings[OUT] - readings[IN]]])

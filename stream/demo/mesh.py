"""A generated optical mesh: switching sites joined by amplified fibres, with transponders and faults."""

import csv
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..flows import MEASURES, SCHEMA, SECOND
from ..readers.telemetry import DARK
from ..records import as_records
from .network import between

FAULTS = ("added_loss", "loss_of_signal", "degradation", "excess_power")
_SIZES = {
    "added_loss": (2.5, 12),
    "loss_of_signal": (35, 60),
    "degradation": (5, 12),
    "excess_power": (3, 8),
    "ageing": (8, 14),
}

Signals = NDArray[np.float64]  # [measures, rounds, devices]


@dataclass
class Device:
    name: str
    parents: list[int]  # the first carries the channel whose quality is followed
    loss: float = 0.0  # dB, before it
    output: float = 0.0  # dBm
    sort: str = "amplifier"  # or "booster", "transmitter" or "receiver"
    levels: bool = False  # it holds its output, and not its gain


@dataclass(frozen=True)
class Fault:
    kind: str
    device: int  # at the end of the span
    first: int  # rounds
    last: int
    size: float  # dB


@dataclass(frozen=True)
class Mesh:
    seed: int = 0
    size: int = 120  # devices, about
    rounds: int = 360
    period: float = 5.0  # seconds
    fault_count: int = 4  # the kinds take turns
    kinds: tuple[str, ...] = FAULTS
    monitored: float = 1.0  # the share of amplifiers that report OSNR
    lacks: tuple[str, ...] = field(default=())  # measures
    start: int = 1_767_600_000

    @cached_property
    def devices(self) -> list[Device]:
        """In the light's order. A link takes light from a transmitter, and from links into its site."""
        random = np.random.default_rng([self.seed, 0])
        devices: list[Device] = []
        sites = max(3, self.size // 25)
        arriving: dict[int, list[int]] = {site: [] for site in range(sites)}

        def add(name: str, parents: list[int], **traits: object) -> int:
            devices.append(Device(name, parents, **traits))  # type: ignore[arg-type]
            return len(devices) - 1

        while len(devices) < self.size:
            site, link = int(random.integers(sites)), f"L{len(devices)}"
            far, express = (
                (site + int(random.integers(1, min(sites, 6)))) % sites,
                arriving[site][-random.integers(1, 3) :],
            )
            sender = add(f"S{site}-{link}-tx", [], output=random.uniform(-3, 2), sort="transmitter")
            last = add(
                f"S{site}-{link}-booster",
                [sender, *express],
                loss=random.uniform(4, 12),
                output=random.uniform(0, 18),
                sort="booster",
                levels=True,
            )
            for number in range(random.integers(1, 6)):
                before = devices[last].output
                last = add(
                    f"{link}-amp{number + 1}",
                    [last],
                    loss=before + random.uniform(5, 22),
                    output=before + random.uniform(-1, 1),
                    levels=random.random() < 0.4,
                )
            arriving[far].append(last)
            for number in range(random.integers(1, 4)):
                add(
                    f"S{far}-{link}-rx{number + 1}",
                    [last],
                    loss=devices[last].output + random.uniform(4, 14),
                    sort="receiver",
                )
        return devices

    @property
    def topology(self) -> tuple[tuple[str, str], ...]:
        return tuple(
            (self.devices[parent].name, device.name) for device in self.devices for parent in device.parents
        )

    @cached_property
    def faults(self) -> list[Fault]:
        """Spread over the time after the first 40 rounds, each on a span of its own."""
        random = np.random.default_rng([self.seed, 1])
        spans = random.permutation(
            [n for n, device in enumerate(self.devices) if device.sort in ("amplifier", "receiver")]
        )
        faults = []
        for index, device in enumerate(spans[: self.fault_count].tolist()):
            kind, first = (
                self.kinds[index % len(self.kinds)],
                40 + int((self.rounds - 50) * index / self.fault_count),
            )
            length = self.rounds if kind == "ageing" else int(random.integers(5, 30))
            faults.append(Fault(kind, device, first, first + length, between(random, *_SIZES[kind])))
        return faults

    def _light(self, faults: list[Fault], times: NDArray[np.float64]) -> Signals:
        """What the monitors would show at the times [rounds, devices], in rounds, were they exact."""
        random, count = np.random.default_rng([self.seed, 2]), len(self.devices)
        signals = np.full((len(MEASURES), *times.shape), np.nan)
        # Light is followed on a finer clock, since each device is read at a moment of its own.
        clock = np.arange(4 * self.rounds + 4) / 4
        sent, noise = np.zeros((2, count, len(clock)), np.float32)
        for number, device in enumerate(self.devices):
            loss = device.loss + between(random, 0.02, 1) * np.sin(
                clock / between(random, 15, 600) + random.uniform(0, 7)
            )
            jam = np.zeros(len(clock))
            for fault in (fault for fault in faults if fault.device == number):
                active = (clock > fault.first) & (clock <= fault.last)
                if fault.kind == "degradation":
                    jam += active * 10 ** (fault.size / 10)
                else:
                    ramp = (
                        np.clip((clock - fault.first) / (self.rounds - fault.first), 0, 1)
                        if fault.kind == "ageing"
                        else 1
                    )
                    loss = loss + active * ramp * fault.size * (-1 if fault.kind == "excess_power" else 1)
            if not device.parents:
                sent[number], noise[number] = device.output, 1e-4
                row = [np.nan, sent[number], np.nan, np.nan, np.nan]
            else:
                received = 10 * np.log10((10 ** (sent[device.parents] / 10)).sum(0)) - loss
                usual = (
                    10 * np.log10(sum(10 ** (self.devices[p].output / 10) for p in device.parents))
                    - device.loss
                )
                shortfall = received - usual
                sent[number] = np.maximum(
                    device.output + (np.minimum(shortfall + 14, 0) if device.levels else shortfall), -60
                )
                own = 10 ** (-(received + 50) / 10) * (device.sort == "amplifier")
                noise[number] = (noise[device.parents[0]] + own) * np.maximum(jam, 1)
                osnr = -10 * np.log10(noise[number])
                if device.sort == "receiver":
                    q = -10 * np.log10(noise[number] + 10 ** (-(received + 42) / 10) + 0.002) - 11
                    ber = np.exp(-(10 ** (q / 10)) / 2) / 10 ** (q / 20) / 2.5
                    row = [received, np.nan, osnr, ber.clip(1e-12, 0.5), q]
                else:
                    row = [
                        received,
                        sent[number],
                        osnr if random.random() < self.monitored else np.nan,
                        np.nan,
                        np.nan,
                    ]
            at = (times[:, number] * 4).astype(int)
            signals[:, :, number] = [np.broadcast_to(values, len(clock))[at] for values in row]
        signals[:2], signals[[2, 4]] = signals[:2].clip(DARK), signals[[2, 4]].clip(0)
        signals[3] = np.log10(signals[3])
        signals[[MEASURES.index(name) for name in self.lacks]] = np.nan
        return signals

    def readings(self) -> pl.DataFrame:
        """By time. One is labelled by how far the faults have moved it, unless that is marginal."""
        random, count = np.random.default_rng([self.seed, 3]), len(self.devices)
        times = np.arange(self.rounds)[:, None] + random.random(count) * random.choice([0, 0.3, 0.9])
        signals = self._light(self.faults, times)
        moved = np.abs(signals - self._light([], times)) / np.array([2.2, 2.2, 4, 1.5, 2.2])[:, None, None]
        moved = np.fmax.reduce(moved, initial=0)
        for fault in (fault for fault in self.faults if fault.kind == "ageing"):
            slow = [fault.device]
            for number, device in enumerate(self.devices):
                slow += [number] * bool(set(device.parents) & set(slow))
            moved[:, slow] = np.where(moved[:, slow] > 3.3, 1, 0.7 * (moved[:, slow] > 0.4))

        noise = np.array([0.05, 0.03, 0.2, 0.06, 0.06])[:, None, None] * random.lognormal(
            0, 0.5, (len(MEASURES), 1, count)
        )
        signals += noise * random.standard_normal(signals.shape)
        signals[2] -= (random.random(times.shape) < 0.01) * random.uniform(
            0.5, 3, times.shape
        )  # OSNR estimates dip
        signals[3] = 10 ** signals[3]
        signals[[0, 1, 2, 4]] = signals[[0, 1, 2, 4]].round(1)
        end = pl.Series(
            ((self.start + times.ravel() * self.period) * 1000).astype(np.int64) * (SECOND // 1000)
        )
        table = pl.DataFrame(
            {
                name: pl.Series(values.ravel(), dtype=pl.Float32, nan_to_null=True).fill_nan(None)
                for name, values in zip(MEASURES, signals, strict=True)
            }
        )
        table = table.with_columns(
            *(
                pl.lit(None, dtype).alias(name)
                for name, dtype in SCHEMA.items()
                if name not in ("start", "end", "attack")
            ),
            start=end,
            end=end,
            attack=pl.Series(moved.ravel() >= 1).set(
                pl.Series(((moved >= 0.45) & (moved < 1)).ravel()), None
            ),
            device=pl.Series([device.name for device in self.devices]).gather(
                np.tile(np.arange(count), self.rounds)
            ),
        )
        return table.filter(pl.any_horizontal(pl.col(MEASURES).is_not_null())).sort(
            "end", maintain_order=True
        )

    def write(self, readings: Path, topology: Path) -> None:
        as_records(self.readings()).write_csv(readings)
        with topology.open("w", newline="") as file:
            csv.writer(file).writerows([("from", "to"), *self.topology])


def drawn(*seed: int) -> Mesh:
    """A small mesh with traits of its own, to learn from."""
    random = np.random.default_rng(seed)
    lacks = [(), ("q",), ("q", "ber"), ("osnr",), ("out_power",), ("q", "osnr")][random.integers(6)]
    kinds = tuple(random.permutation([*FAULTS, "added_loss", "ageing"]).tolist())
    return Mesh(
        int(random.integers(2**32)),
        int(between(random, 5, 50)),
        160,
        between(random, 1, 60),
        int(random.integers(2, 6)),
        kinds,
        random.choice([0, 0.5, 1]),
        lacks,
    )

"""Warns of an exporter whose clock disagrees with the collector's, while another's agrees."""

import logging
import time

import polars as pl

from ..windows.exporters import MOST_EXPORTERS

log = logging.getLogger(__name__)

_TOLERANCE = 600.0  # seconds; a flow can be held for minutes before it is exported
_LOOK_EVERY = 1.0
_WARN_EVERY = 3600.0


class Clocks:
    def __init__(self) -> None:
        self._looked = -_LOOK_EVERY
        self._one_agrees = False  # in a replay none does, and that is no fault
        self._warned: dict[str, float] = {}

    def check(self, flows: pl.DataFrame) -> None:
        now = time.monotonic()
        if now - self._looked < _LOOK_EVERY or not flows["exporter"].count():
            return
        self._looked = now
        error = (pl.col("end") / 1e6 - pl.col("arrival") / 1e3).median()
        errors = dict(flows.drop_nulls("exporter").group_by("exporter").agg(error).rows())
        self._one_agrees |= any(abs(seconds) <= _TOLERANCE for seconds in errors.values())
        self._warned = {name: at for name, at in self._warned.items() if now - at < _WARN_EVERY}
        for name, seconds in errors.items() if self._one_agrees else ():
            if abs(seconds) > _TOLERANCE and name not in self._warned and len(self._warned) < MOST_EXPORTERS:
                self._warned[name] = now
                way = "ahead" if seconds > 0 else "behind"
                log.warning("the clock of exporter %r seems to be %d s %s", name, abs(seconds), way)

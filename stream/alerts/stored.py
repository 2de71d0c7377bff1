"""Reads stored alerts back, giving each once."""

import logging
from collections import OrderedDict
from collections.abc import Iterable

from .alert import Alert, from_json

log = logging.getLogger(__name__)

_REMEMBERED = 1_000_000  # ids; a repeat follows its original by one checkpoint at most


class AlertReader:
    def __init__(self) -> None:
        self._seen: OrderedDict[str, None] = OrderedDict()

    def new(self, values: Iterable[bytes | None]) -> list[Alert]:
        alerts = []
        for value in values:
            try:
                alert = from_json(value)
            except ValueError:
                log.warning("this is not an alert: %.80r", value)
                continue
            if alert.id not in self._seen:
                alerts.append(alert)
                self._seen[alert.id] = None
                if len(self._seen) > _REMEMBERED:
                    self._seen.popitem(last=False)
        return alerts

"""The services' logs: a line of JSON each, or plain text for people."""

import logging
from datetime import UTC, datetime

import orjson


class _Formatter(logging.Formatter):
    def __init__(self, service: str, as_json: bool) -> None:
        super().__init__()
        self._service = service
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = (
            datetime.fromtimestamp(record.created, UTC)
            .isoformat(timespec="milliseconds")
            .replace("+00:00", "Z")
        )
        line = {"time": time, "level": record.levelname.lower(), "service": self._service}
        message = super().format(record)
        if self._as_json:
            return orjson.dumps({**line, "logger": record.name, "message": message}).decode()
        return "{time} {level:<7} {service:<6} ".format(**line) + message


def configure(service: str, as_json: bool) -> None:
    """The Kafka libraries are kept quiet: they log each retry, and what matters reaches us as an error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(service, as_json))
    handler.addFilter(lambda record: record.name.startswith(("flowprism", "py.warnings")))
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.getLogger("flowprism").setLevel(logging.INFO)
    logging.captureWarnings(True)

"""What a model file says about itself. Reading it does not load torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .errors import ModelError

FORMAT_VERSION = 2
LARGEST = 64 << 20  # bytes; a model has about 400 KB
KEY = "flowprism"  # the only one, since safetensors writes several in an order that changes from run to run


@dataclass(frozen=True)
class Card:
    features: list[str]
    window: float  # seconds
    step: float  # seconds
    window_records: int  # for input without times
    flow_features: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # that a model of a table's records needs
    site_thresholds: dict[str, float] = field(default_factory=dict)  # these go over `threshold`
    usual: list[float] = field(
        default_factory=list
    )  # the features' scaled means at a site that it was fitted to
    device_features: list[str] = field(default_factory=list)
    device_thresholds: dict[str, float] = field(default_factory=dict)  # by site
    # These are filled in on saving.
    name: str = ""  # a digest of the rest of the file
    architecture: dict[str, Any] = field(default_factory=dict)
    threshold: float = 0.5
    flow_architecture: dict[str, Any] | None = None  # None: there is no flow model
    flow_threshold: float = 0.5
    device_architecture: dict[str, Any] | None = None  # None: there is no model of optical devices
    device_threshold: float = 0.5

    def threshold_for(self, site: str) -> float:
        return self.site_thresholds.get(site, self.threshold)

    def takes_the_input_of(self, other: "Card") -> bool:
        return (self.window, self.columns) == (other.window, other.columns)


def read_metadata(content: bytes, where: str) -> dict[str, Any]:
    try:
        # A safetensors file begins with the length of its JSON header.
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        fields: dict[str, Any] = json.loads(header["__metadata__"][KEY])
        if not 1 <= (version := fields["format_version"]) <= FORMAT_VERSION:
            raise ModelError(
                f"{where} has model format {version}, and this release reads {FORMAT_VERSION}; upgrade it"
            )
        _card(fields)
    except (KeyError, ValueError, TypeError, RecursionError) as error:
        raise ModelError(f"{where} is not a Flowprism model file, or is damaged") from error
    return fields


def _card(fields: dict[str, Any]) -> Card:
    return Card(**{name: value for name, value in fields.items() if name != "format_version"})


def content_of(model: Path | bytes) -> tuple[bytes, str]:
    """A model file's bytes, and what to call it in a message."""
    if isinstance(model, bytes):
        return model, "the stored model"
    try:
        with model.open("rb") as file:
            return file.read(LARGEST), str(model)
    except OSError as error:
        raise ModelError(f"cannot read the model {model}: {error.strerror}") from error


def read_card(model: Path | bytes) -> Card:
    return _card(read_metadata(*content_of(model)))

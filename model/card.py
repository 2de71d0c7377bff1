"""What a model file says about itself. Reading it does not load torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from .errors import ModelError

FORMAT_VERSION = 2
KEY = "flowprism"  # the only one, since safetensors writes several in an order that changes from run to run


@dataclass(frozen=True)
class Card:
    features: list[str]
    window: float  # seconds
    step: float  # seconds
    window_records: int  # for input without times
    flow_features: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # that a model of a table's records needs
    # These are filled in on saving.
    name: str = ""  # a digest of the rest of the file
    architecture: dict[str, Any] = field(default_factory=dict)
    threshold: float = 0.5
    flow_architecture: dict[str, Any] | None = None  # None: there is no flow model
    flow_threshold: float = 0.5


def read_metadata(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "numpy") as file:
            fields: dict[str, Any] = json.loads((file.metadata() or {})[KEY])
        if not 1 <= (version := fields["format_version"]) <= FORMAT_VERSION:
            raise ModelError(
                f"{path} has model format {version}, and this release reads {FORMAT_VERSION}; upgrade it"
            )
        _card(fields)
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error}") from error
    except (SafetensorError, KeyError, ValueError, TypeError) as error:
        raise ModelError(f"{path} is not a Flowprism model file, or is damaged ({error})") from error
    return fields


def _card(fields: dict[str, Any]) -> Card:
    return Card(**{name: value for name, value in fields.items() if name != "format_version"})


def read_card(path: Path) -> Card:
    return _card(read_metadata(path))

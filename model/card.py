"""What a model file says about itself. Reading it does not load torch."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from .errors import ModelError

FORMAT_VERSION = 1
_KEY = "flowprism"


@dataclass(frozen=True)
class Card:
    name: str  # a digest of the rest of the file
    features: list[str]
    architecture: dict[str, Any]
    threshold: float
    window: float  # seconds
    step: float  # seconds
    window_records: int  # for input without times

    def metadata(self) -> dict[str, str]:
        # One key, since safetensors writes several in an order that changes from run to run.
        return {_KEY: json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})}


def read_card(path: Path) -> Card:
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads((file.metadata() or {})[_KEY])
        version = fields.pop("format_version")
        if version != FORMAT_VERSION:
            raise ModelError(
                f"{path} has model format {version}, and this release reads {FORMAT_VERSION}; upgrade it"
            )
        return Card(**fields)
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error}") from error
    except (SafetensorError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} is not a Flowprism model file, or is damaged ({error})") from error

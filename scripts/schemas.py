"""Writes the JSON Schemas in docs/schemas from the types. Run it after changing either type."""

import json
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from flowprism.stream.alerts.alert import Alert
from flowprism.stream.feedback.message import SUBJECTS, VerdictMessage

FOLDER = Path(__file__).parents[1] / "docs" / "schemas"


def _schema(kind: type, **further: Any) -> str:
    # pydantic takes settings only for a type around a dataclass.
    adapter = TypeAdapter(list[kind], config=ConfigDict(use_attribute_docstrings=True))  # type: ignore[valid-type]
    schema = adapter.json_schema()["$defs"][kind.__name__]
    return (
        json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, **further}, indent=2)
        + "\n"
    )


def schemas() -> dict[str, str]:
    """Each file's name and text."""
    subjects = [
        {"required": names, "properties": {name: {"not": {"type": "null"}} for name in names}}
        for names in SUBJECTS
    ]
    return {
        "alert.schema.json": _schema(Alert),
        "verdict.schema.json": _schema(VerdictMessage, title="Verdict", anyOf=subjects),
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in schemas().items():
        (FOLDER / name).write_text(text)

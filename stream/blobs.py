"""Nested values with arrays in them, as bytes: JSON and safetensors, compressed. Nothing is executed."""

from dataclasses import is_dataclass
from typing import Any

import numpy as np
import orjson
import polars as pl
import pyarrow as pa
import safetensors.numpy
from numpy.typing import NDArray

_CODEC, _MOST_RATIO = "lz4", 256


def dumps(value: Any) -> bytes:
    """Dataclasses come back as dictionaries, and tuples as lists."""
    arrays: dict[str, NDArray[Any]] = {}

    def refer(item: Any) -> Any:
        if is_dataclass(item):
            return vars(item)
        kind = (
            "array"
            if isinstance(item, np.ndarray)
            else "table"
            if isinstance(item, pl.DataFrame)
            else "bytes"
        )
        if kind != "array":
            item = np.frombuffer(
                item.write_ipc_stream(None).getbuffer() if kind == "table" else item, np.uint8
            )
        arrays[name := str(len(arrays))] = np.ascontiguousarray(item)
        return {"$": [kind, name]}

    tree = orjson.dumps(value, default=refer, option=orjson.OPT_PASSTHROUGH_DATACLASS)
    plain = safetensors.numpy.save({**arrays, "tree": np.frombuffer(tree, np.uint8)})
    return len(plain).to_bytes(8, "little") + bytes(pa.compress(plain, _CODEC, asbytes=True))


def loads(blob: bytes) -> Any:
    """Raises ValueError for anything else."""
    size = min(int.from_bytes(blob[:8], "little"), _MOST_RATIO * len(blob))
    try:
        arrays = safetensors.numpy.load(pa.decompress(memoryview(blob)[8:], size, _CODEC, asbytes=True))
    except (OSError, safetensors.SafetensorError) as error:
        raise ValueError(f"it is damaged ({error})") from error
    return _resolved(orjson.loads(arrays["tree"].tobytes()), arrays)


def _resolved(item: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(item, list):
        return [_resolved(element, arrays) for element in item]
    if not isinstance(item, dict):
        return item
    if not isinstance(item.get("$"), list):  # an exporter may be called that too
        return {key: _resolved(element, arrays) for key, element in item.items()}
    kind, name = item["$"]
    if kind == "array":
        return arrays[name]
    return pl.read_ipc_stream(arrays[name].tobytes()) if kind == "table" else arrays[name].tobytes()

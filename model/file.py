"""The model file: safetensors, with the card in its metadata. Nothing in it is ever executed."""

import json
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from .card import FORMAT_VERSION, KEY, Card, content_of, read_card, read_metadata
from .errors import ModelError
from .flow_model import FlowModel
from .forest import Forest
from .host_model import HostModel
from .likenesses import Likenesses
from .network import Architecture
from .ticl import FlowArchitecture

_FLOWS, _DEVICES = "flows.", "devices."  # before the names of those models' tensors


@dataclass(frozen=True)
class Detector:
    """All that a model file holds."""

    card: Card
    hosts: HostModel
    flows: FlowModel | None = None
    devices: HostModel | None = None


def with_devices_of(detector: Detector, other: Detector) -> Detector:
    own = {"device_features": other.card.device_features, "device_thresholds": other.card.device_thresholds}
    return replace(detector, card=replace(detector.card, **own), devices=other.devices)  # type: ignore[arg-type]


def _name(fields: dict[str, Any], tensors: dict[str, Tensor]) -> str:
    digest = sha256(repr({KEY: json.dumps(fields | {"name": ""})}).encode())
    for key in sorted(tensors):
        digest.update(key.encode() + tensors[key].flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()[:12]


def save(detector: Detector, path: Path) -> Card:
    """Write the file whole or not at all. Returns the card as it was written."""
    draft = path.with_name(f".{path.name}.part")
    draft.write_bytes(dumps(detector))
    return read_card(draft.replace(path))


def dumps(detector: Detector) -> bytes:
    hosts, flows, devices = detector.hosts, detector.flows, detector.devices
    state = hosts.state_dict() | (flows.state_dict(prefix=_FLOWS) if flows else {})
    state |= devices.state_dict(prefix=_DEVICES) if devices else {}
    tensors = {key: value.cpu().contiguous() for key, value in state.items()}
    card = replace(
        detector.card,
        architecture=asdict(hosts.network.architecture),
        threshold=hosts.threshold,
        flow_architecture=asdict(flows.network.architecture) if flows else None,
        flow_threshold=flows.threshold if flows else 0.5,
        device_architecture=asdict(devices.network.architecture) if devices else None,
        device_threshold=devices.threshold if devices else 0.5,
    )
    fields = {"format_version": FORMAT_VERSION, **asdict(card)}
    fields["name"] = _name(fields, tensors)
    return safetensors.torch.save(tensors, {KEY: json.dumps(fields)})


def load(model: Path | bytes, device: torch.device) -> Detector:
    content, path = content_of(model)
    fields, card = read_metadata(content, path), read_card(content)
    try:
        tensors = safetensors.torch.load(content)
    except SafetensorError as error:
        raise ModelError(f"{path} is damaged ({error})") from error
    if _name(fields, tensors) != card.name:
        raise ModelError(f"{path} is damaged: its content does not match its checksum")
    flows = devices = None
    try:
        if card.flow_architecture is not None:
            flows = FlowModel(
                len(card.flow_features), FlowArchitecture(**card.flow_architecture), card.flow_threshold
            )
            _fill(flows, tensors, _FLOWS, device)
        if card.device_architecture is not None:
            devices = HostModel(
                len(card.device_features), Architecture(**card.device_architecture), card.device_threshold
            )
            _fill(devices, tensors, _DEVICES, device)
        hosts = HostModel(len(card.features), Architecture(**card.architecture), card.threshold)
        _fill(hosts, tensors, "", device)
    except (RuntimeError, TypeError) as error:
        raise ModelError(f"{path} does not hold the network that it describes: {error}") from error
    return Detector(card, hosts, flows, devices)


def _fill(
    model: HostModel | FlowModel, tensors: dict[str, Tensor], prefix: str, device: torch.device
) -> None:
    """Takes the tensors with the prefix out of `tensors`."""
    own = {key.removeprefix(prefix): tensors.pop(key) for key in list(tensors) if key.startswith(prefix)}
    model.trees = Forest() if "trees.value" in own else None
    if isinstance(model, HostModel) and "likenesses.gain" in own:
        model.likenesses = Likenesses(*torch.zeros(2, len(own["likenesses.gain"]), len(model.scaler.gain)))
    model.load_state_dict(own)
    model.to(device)

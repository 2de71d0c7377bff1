"""The model file: safetensors, with the card in its metadata. Nothing in it is ever executed."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from .card import Card, read_card
from .errors import ModelError
from .host_model import HostModel
from .network import Architecture


def _name(card: Card, tensors: dict[str, Tensor]) -> str:
    digest = sha256(repr(replace(card, name="").metadata()).encode())
    for key in sorted(tensors):
        digest.update(key.encode() + tensors[key].flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()[:12]


def save(
    model: HostModel, path: Path, features: Sequence[str], window: float, step: float, window_records: int
) -> Card:
    """Write the file whole or not at all."""
    tensors = {key: value.cpu().contiguous() for key, value in model.state_dict().items()}
    architecture = asdict(model.network.architecture)
    card = Card("", list(features), architecture, model.threshold, window, step, window_records)
    card = replace(card, name=_name(card, tensors))
    draft = path.with_name(f".{path.name}.part")
    draft.write_bytes(safetensors.torch.save(tensors, card.metadata()))
    draft.replace(path)
    return card


def load(path: Path, device: torch.device) -> tuple[HostModel, Card]:
    card = read_card(path)
    tensors = safetensors.torch.load_file(path)
    if _name(card, tensors) != card.name:
        raise ModelError(f"{path} is damaged: its content does not match its checksum")
    try:
        model = HostModel(len(card.features), Architecture(**card.architecture), card.threshold)
        model.load_state_dict(tensors)
    except (RuntimeError, TypeError) as error:
        raise ModelError(f"{path} does not hold the network that it describes: {error}") from error
    return model.to(device), card

"""Holds code to CUDA's rules on where tensors may meet, on a machine without a GPU.

A tensor that is sent to "cuda" is copied and marked, as is all that is computed from it. The arithmetic stays
on the CPU, so this says nothing of CUDA's kernels.
"""

import threading
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}
_INDEXING = {"__getitem__", "__setitem__"}


def _holder(tensor):
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def _is_there(tensor):
    return hasattr(_holder(tensor), "is_on_gpu")


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def _marked(result):
    for tensor in _tensors(result):
        _holder(tensor).is_on_gpu = True
    return result


def _moved(tensor, device, dtype=None):
    there = _is_there(tensor) if device is None else torch.device(device).type == "cuda"
    result = tensor.to(dtype or tensor.dtype, copy=there != _is_there(tensor))
    return _marked(result) if there else result


class _Rules(TorchFunctionMode):
    def __init__(self, calls):
        super().__init__()
        self._calls = calls

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        keywords = keywords or {}
        name = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
        if name in ("cpu", "cuda"):
            return _moved(arguments[0], name)
        if name == "to":
            other = next(iter(_tensors(arguments[1:])), None)
            if other is not None:
                return _moved(arguments[0], CUDA if _is_there(other) else "cpu", other.dtype)
            return _moved(arguments[0], *torch._C._nn._parse_to(*arguments[1:], **keywords)[:2])
        if keywords.get("device") is not None:
            result = function(*arguments, **keywords | {"device": "cpu"})
            return _moved(result, keywords["device"])

        tensors = _tensors(arguments, keywords)
        if name in _MAY_MIX or not any(map(_is_there, tensors)):
            return function(*arguments, **keywords)
        if name in ("device", "is_cuda", "is_cpu"):
            return {"device": CUDA, "is_cuda": True, "is_cpu": False}[name]
        if name in ("numpy", "__array__"):
            raise TypeError("a tensor on the GPU cannot become an array")
        # A GPU's tensor may be indexed from the CPU, and may meet single numbers there.
        checked = _tensors(arguments[::2]) if name in _INDEXING and _is_there(arguments[0]) else tensors
        if any(tensor.dim() and not _is_there(tensor) for tensor in checked):
            raise RuntimeError(f"{name} was given tensors on both the GPU and the CPU")
        self._calls.add(name)
        return _marked(function(*arguments, **keywords))


@contextmanager
def pretend_gpu():
    """Gives the names of the operations that have run there. It holds in new threads too."""
    calls, run = set(), threading.Thread.run

    def run_by_the_rules(thread):
        with _Rules(calls):
            run(thread)

    with (
        patch.object(threading.Thread, "run", run_by_the_rules),
        patch.multiple(
            torch.cuda,
            is_available=lambda: True,
            is_current_stream_capturing=lambda: False,
            get_rng_state=lambda device: None,
            set_rng_state=lambda state, device: None,
        ),
        _Rules(calls),
    ):
        yield calls

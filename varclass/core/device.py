"""Where the network runs, and in what precision.

Weights, embeddings, prototypes and readouts are float32 everywhere, and so is all of calibration, prediction and
explanation. Only attention, within a learning step on a GPU, is bfloat16.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from varclass.core.settings import DeviceName
from varclass.errors import VarclassError

Nested = TypeVar("Nested")  # a tensor, an array, or a named tuple of those
_takes_gpu_code = {"cuda"}


def choose_device(name: DeviceName) -> torch.device:
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise VarclassError(
            "--device cuda: torch finds no GPU here; use --device cpu, or install a CUDA build of torch"
        )
    # Sharp softmaxes underflow into denormals, which slow a CPU many times over.
    torch.set_flush_denormal(True)
    # Once it has freed one large block, glibc keeps such blocks, and each step's arrays needn't be mapped afresh.
    np.empty(31 << 20, np.uint8)
    return torch.device("cpu")


def is_gpu(device: torch.device) -> bool:
    """Whether the device takes the GPU's code: fused attention, bfloat16, large batches and tensors throughout."""
    return device.type in _takes_gpu_code


@contextmanager
def gpu_code_on_cpu() -> Iterator[None]:
    """For checking that code on a machine without a GPU."""
    _takes_gpu_code.add("cpu")
    try:
        yield
    finally:
        _takes_gpu_code.remove("cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on GPUs that have it. It keeps float32's range, so gradients need no scaling."""
    enabled = torch.cuda.is_bf16_supported(including_emulation=False) if device.type == "cuda" else is_gpu(device)
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=enabled)


def pinned(batch: Nested, device: torch.device) -> Nested:
    """In memory from which a GPU can copy while the CPU goes on."""
    return _map_tensors(Tensor.pin_memory, batch) if device.type == "cuda" else batch


def move(batch: Nested, device: torch.device) -> Nested:
    """For a GPU, arrays become its tensors too. On the CPU they stay arrays, for compiled code."""
    return _map_tensors(lambda tensor: tensor.to(device, non_blocking=True), batch) if is_gpu(device) else batch


def _map_tensors(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    if isinstance(value, tuple):
        return type(value)(*(_map_tensors(change, part) for part in value))
    return change(torch.as_tensor(value)) if isinstance(value, Tensor | np.ndarray) else value

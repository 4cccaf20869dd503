"""Where the network runs."""

import torch

from varclass.core.settings import DeviceName
from varclass.errors import VarclassError


def choose_device(name: DeviceName) -> torch.device:
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise VarclassError(
            "--device cuda: torch finds no GPU here; use --device cpu, or install a CUDA build of torch"
        )
    # Sharp softmaxes underflow into denormals, which slow a CPU many times over.
    torch.set_flush_denormal(True)
    return torch.device("cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on GPUs that have it. It keeps float32's range, so gradients need no scaling."""
    enabled = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=enabled)

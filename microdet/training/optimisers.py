"""Which weights move, how fast, and in what precision."""

from collections.abc import Iterable

import torch
from timm.optim import Muon
from torch import nn


def has_fast_bfloat16(device: torch.device) -> bool:
    """Elsewhere bfloat16 is emulated, and many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def make_optimisers(groups: Iterable[tuple[nn.Parameter, float, bool]]) -> list[torch.optim.Optimizer]:
    """For rows of (weights, peak rate, whether Muon may move them).

    Muon learns more from each batch than AdamW, but its matrix products need fast bfloat16.
    """
    muon, adam = [], []
    for weights, rate, may_use_muon in groups:
        matrix = weights.ndim > 1 and min(weights.shape[:2]) > 16
        group = {"params": [weights], "lr": rate, "weight_decay": 0.02 if weights.ndim > 1 else 0}
        if may_use_muon and matrix and has_fast_bfloat16(weights.device):
            muon.append(group | {"lr": 2 * rate})
        else:
            adam.append(group)
    return [
        torch.optim.AdamW(adam, betas=(0.9, 0.99), fused=True),
        Muon(muon or [{"params": []}], nesterov=True),
    ]

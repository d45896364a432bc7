"""What one training image should give."""

from typing import NamedTuple

import torch
from torch import Tensor


class Targets(NamedTuple):
    classes: Tensor
    """(G,) from 0."""
    boxes: Tensor
    rects: Tensor
    """(G, 5), NaN where a label has no angle."""
    faces: Tensor
    """(G,), -1 where unknown."""
    cathodes_deg: Tensor
    """(G,), NaN where unknown."""
    ignored: Tensor
    """(I, 4) boxes that are neither part nor background."""

    def to(self, device: torch.device) -> "Targets":
        return Targets(*(tensor.to(device) for tensor in self))

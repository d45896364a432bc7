"""ALAS: anchors are assigned by the quality of what they predict, and objectness learns that prediction's IoU."""

import torch
from torch import Tensor
from torch.nn import functional

from microdet.detector.assigners import NEGATIVE
from microdet.detector.boxes import centres_and_sizes

CANDIDATES = 9
"""For each box on each level. The paper's number was not available."""


def quality_focal_loss(logits: Tensor, ious: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits(logits.expand_as(ious), ious, reduction="none")
    return (ious - logits.sigmoid()).square() * entropy


def anchor_quality(truth: Tensor, anchors: Tensor, logits: Tensor, ious: Tensor) -> Tensor:
    """(boxes, anchors). Offsets are in the box's size, since in pixels the quality would underflow."""
    centres, sizes = centres_and_sizes(truth[:, None])
    offsets = (centres_and_sizes(anchors)[0] - centres) / sizes
    return (-offsets.square().sum(dim=2) - quality_focal_loss(logits, ious)).exp()


def assign_alas(qualities: Tensor, ious: Tensor, level_sizes: list[int]) -> Tensor:
    """`ious` are those of the true boxes with the boxes that the anchors predict."""
    if not len(ious):
        return torch.full((ious.shape[1],), NEGATIVE, device=ious.device)
    candidate = torch.cat([_best(level) for level in qualities.split(level_sizes, dim=1)], dim=1)
    deviation, mean = torch.std_mean(qualities[candidate].view(len(ious), -1), 1, correction=0, keepdim=True)
    offered = ious * candidate
    threshold = (mean + deviation).minimum(offered.amax(dim=1, keepdim=True))  # The best always passes.
    overlap, owner = (offered * (offered >= threshold)).max(dim=0)
    return torch.where(overlap > 0, owner, NEGATIVE)


def _best(qualities: Tensor) -> Tensor:
    columns = qualities.topk(min(CANDIDATES, qualities.shape[1])).indices
    return torch.zeros_like(qualities, dtype=torch.bool).scatter(1, columns, True)

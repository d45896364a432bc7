"""Which anchors learn from which box. An assignment is a box's index, NEGATIVE or IGNORED for each anchor."""

import torch
from torch import Tensor

NEGATIVE, IGNORED = -1, -2
POSITIVE_IOU, NEGATIVE_IOU = 0.7, 0.3
_IGNORED_BAND = 0.7
"""Anchors from this share of a box's own threshold up to the threshold are left out."""


def standard_iou(best_iou: Tensor, positive_iou: float, min_relax: float) -> Tensor:
    """Each box's own threshold. The paper's formula was not available; this one behaves as it describes."""
    relax = min_relax + (1 - min_relax) * (best_iou / positive_iou).clamp(max=1)
    return (relax * best_iou).clamp(max=positive_iou)


def assign_fixed(ious: Tensor) -> Tensor:
    """Faster R-CNN's rule on (boxes, anchors) overlaps: one threshold for all, and each box's best anchor."""
    return _assign(ious, ious.new_full((len(ious), 1), POSITIVE_IOU))


def assign_adaptive(ious: Tensor, min_relax: float) -> Tensor:
    """The paper's rule: a box whose best anchor fits poorly gets a looser threshold."""
    return _assign(ious, standard_iou(ious.amax(dim=1, keepdim=True), POSITIVE_IOU, min_relax))


def _assign(ious: Tensor, thresholds: Tensor) -> Tensor:
    if not len(ious):
        return torch.full((ious.shape[1],), NEGATIVE, device=ious.device)
    positive = (ious > thresholds) | (ious == ious.amax(dim=1, keepdim=True))
    overlap, owner = (ious * positive).max(dim=0)
    unsure = (ious >= (_IGNORED_BAND * thresholds).clamp(min=1e-6, max=NEGATIVE_IOU)).any(dim=0)
    return torch.where(overlap > 0, owner, torch.where(unsure, IGNORED, NEGATIVE))


def spare_ignored(assignment: Tensor, candidates: Tensor, ignored: Tensor) -> Tensor:
    """Candidates that lie mostly in an ignored region are no negatives."""
    if not len(ignored):
        return assignment
    sides = candidates[:, None, 2:].minimum(ignored[:, 2:]) - candidates[:, None, :2].maximum(ignored[:, :2])
    inside = (
        sides.clamp(min=0).prod(dim=2).amax(dim=1) > (candidates[:, 2:] - candidates[:, :2]).prod(dim=1) / 2
    )
    return assignment.masked_fill(inside & (assignment == NEGATIVE), IGNORED)


def sample(assignment: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Random positives and negatives, `count` in all, of which at most half are positive."""

    def draw(mask: Tensor, most: int) -> Tensor:
        rows = mask.nonzero()[:, 0]
        return rows[torch.randperm(len(rows), device=rows.device)[:most]]

    positives = draw(assignment >= 0, count // 2)
    return positives, draw(assignment == NEGATIVE, count - len(positives))

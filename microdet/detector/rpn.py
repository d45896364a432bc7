"""The region proposal network, with smooth L1 on its boxes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou

from microdet.detector import alas, assigners, boxes
from microdet.detector.settings import Architecture
from microdet.detector.targets import Targets

_RATIOS = (0.55, 1.0, 1.8)
_SIDES = {4: (3.5,), 8: (2.75,), 16: (0.875, 1.75, 3.5, 7)}
"""Of the anchors, in cells, by the finest stride. Without a pyramid, one level has all that stride 4 spreads out."""
_SAMPLES = 256


class RpnOutput(NamedTuple):
    anchors: Tensor
    """(A, 4), level by level."""
    logits: Tensor
    """(B, A) of objectness."""
    deltas: Tensor
    """(B, A, 4)."""
    level_sizes: list[int]


class _Rectified(nn.Conv2d):
    """One module, so that the quantiser finds both steps under its name."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features).relu()


class Rpn(nn.Module):
    def __init__(self, channels: int, strides: list[int]) -> None:
        super().__init__()
        self.strides = strides
        self.hidden = _Rectified(channels, channels, 3, padding=1)
        sides = _SIDES[strides[0]]
        self.output = nn.Linear(channels, 5 * len(sides) * len(_RATIOS))
        nn.init.normal_(self.output.weight, std=0.01)
        halves = torch.tensor([[side * r**0.5, side * r**-0.5] for side in sides for r in _RATIOS]) / 2
        self.cell_anchors: Tensor
        self.register_buffer("cell_anchors", torch.cat([-halves, halves], dim=1), persistent=False)

    def forward(self, levels: list[Tensor]) -> RpnOutput:
        outputs = self.predict(levels)
        anchors = self.anchors(levels, torch.arange(outputs.shape[1], device=outputs.device))
        sizes = [level[0, 0].numel() * len(self.cell_anchors) for level in levels]
        return RpnOutput(anchors, outputs[..., 0], outputs[..., 1:], sizes)

    def predict(self, levels: list[Tensor]) -> Tensor:
        """(B, A, 5): each anchor's logit and deltas."""
        cells = (self.hidden(level).permute(0, 2, 3, 1).flatten(0, 2) for level in levels)
        return torch.cat([self.output(some).view(len(levels[0]), -1, 5) for some in cells], dim=1).float()

    def anchors(self, levels: list[Tensor], rows: Tensor) -> Tensor:
        """Only those asked for: a whole frame's would take a twentieth of `compact`'s time."""
        shapes = self.cell_anchors[rows % len(self.cell_anchors)]
        cells = (rows[:, None] / len(self.cell_anchors)).floor() + 0.5
        anchors = torch.zeros_like(shapes)
        for level, stride in zip(levels, self.strides, strict=True):
            height, width = level.shape[2:]
            row = (cells / width).floor()
            centres = torch.cat([cells - row * width, row + 0.5] * 2, dim=1)
            anchors = torch.where(cells > 0, (centres + shapes) * stride, anchors)
            cells = cells - height * width
        return anchors


def assign_anchors(settings: Architecture, output: RpnOutput, batch: list[Targets]) -> list[Tensor]:
    """An assignment for each image."""
    anchors, assignments = output.anchors, []
    for logits, deltas, targets in zip(output.logits.detach(), output.deltas.detach(), batch, strict=True):
        if settings.assigner == "alas":
            ious = box_iou(targets.boxes, boxes.decode(deltas, anchors))
            qualities = alas.anchor_quality(targets.boxes, anchors, logits, ious)
            assignment = alas.assign_alas(qualities, ious, output.level_sizes)
        elif settings.assigner == "adaptive":
            assignment = assigners.assign_adaptive(box_iou(targets.boxes, anchors), settings.min_relax)
        else:
            assignment = assigners.assign_fixed(box_iou(targets.boxes, anchors))
        assignments.append(assigners.spare_ignored(assignment, anchors, targets.ignored))
    return assignments


def rpn_losses(settings: Architecture, output: RpnOutput, batch: list[Targets]) -> dict[str, Tensor]:
    """ALAS learns from every anchor, and the others from a sample."""
    anchors, logits, deltas, _ = output
    labels, wanted, dense = torch.full_like(logits, -1), torch.zeros_like(deltas), settings.assigner == "alas"
    for image, assignment in enumerate(assign_anchors(settings, output, batch)):
        positives, negatives = assigners.sample(assignment, 2 * len(anchors) if dense else _SAMPLES)
        truth = batch[image].boxes[assignment[positives]]
        labels[image, positives], labels[image, negatives] = 1, 0
        wanted[image, positives] = boxes.encode(truth, anchors[positives])
    sampled, positive = labels >= 0, labels == 1
    count = positive.sum().clamp(min=1)
    if dense:
        predicted, true = (boxes.decode(code, anchors)[positive] for code in (deltas.detach(), wanted))
        labels[positive] = box_iou(predicted, true).diagonal()
        objectness = alas.quality_focal_loss(logits[sampled], labels[sampled]).sum() / count
    else:
        objectness = functional.binary_cross_entropy_with_logits(
            logits[sampled], labels[sampled], reduction="sum"
        ) * (2 / sampled.sum().clamp(min=1))
    regression = functional.smooth_l1_loss(deltas[positive], wanted[positive], beta=1 / 9, reduction="sum")
    return {"objectness": objectness, "proposal": regression / count}

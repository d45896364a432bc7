"""The region proposal network, with smooth L1 on its boxes."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou

from microdet.detector import assigners, boxes
from microdet.detector.targets import Targets

_RATIOS = (0.55, 1.0, 1.8)
_SAMPLES = 256


class Rpn(nn.Module):
    def __init__(self, channels: int, strides: list[int]) -> None:
        super().__init__()
        self.strides = strides
        self.hidden = nn.Conv2d(channels, channels, 3, padding=1)
        self.output = nn.Conv2d(channels, 5 * len(_RATIOS), 1)
        nn.init.normal_(self.output.weight, std=0.01)
        # The finest anchors are 14 px at stride 4 and 22 px at stride 8; each level doubles them.
        side = 3.5 if strides[0] == 4 else 2.75
        halves = torch.tensor([[ratio**0.5, ratio**-0.5] for ratio in _RATIOS]) * side / 2
        self.cell_anchors: Tensor
        self.register_buffer("cell_anchors", torch.cat([-halves, halves], dim=1), persistent=False)

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Anchors (A, 4), objectness logits (B, A) and box deltas (B, A, 4)."""
        anchors, outputs = [], []
        for level, stride in zip(levels, self.strides, strict=True):
            rows, columns = (torch.arange(size, device=level.device) + 0.5 for size in level.shape[2:])
            y, x = torch.meshgrid(rows, columns, indexing="ij")
            anchors.append(
                ((torch.stack([x, y, x, y], dim=2)[:, :, None] + self.cell_anchors) * stride).view(-1, 4)
            )
            output = self.output(self.hidden(level).relu())
            outputs.append(output.permute(0, 2, 3, 1).reshape(level.shape[0], -1, 5))
        joined = torch.cat(outputs, dim=1).float()
        return torch.cat(anchors), joined[..., 0], joined[..., 1:]


def rpn_losses(
    anchors: Tensor, logits: Tensor, deltas: Tensor, batch: list[Targets], assign: Callable[[Tensor], Tensor]
) -> dict[str, Tensor]:
    labels, wanted = torch.full_like(logits, -1), torch.zeros_like(deltas)
    for image, targets in enumerate(batch):
        assignment = assigners.spare_ignored(
            assign(box_iou(targets.boxes, anchors)), anchors, targets.ignored
        )
        positives, negatives = assigners.sample(assignment, _SAMPLES)
        labels[image, positives], labels[image, negatives] = 1, 0
        wanted[image, positives] = boxes.encode(targets.boxes[assignment[positives]], anchors[positives])
    sampled, positive = labels >= 0, labels == 1
    objectness = functional.binary_cross_entropy_with_logits(
        logits[sampled], labels[sampled], reduction="sum"
    )
    regression = functional.smooth_l1_loss(deltas[positive], wanted[positive], beta=1 / 9, reduction="sum")
    return {
        "objectness": 2 * objectness / sampled.sum().clamp(min=1),
        "proposal": regression / positive.sum().clamp(min=1),
    }

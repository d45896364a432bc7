"""The second stage: a class and a better box for each proposal, with CIoU on the decoded boxes."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou, complete_box_iou_loss

from microdet.detector import assigners, boxes, pose
from microdet.detector.pooling import BINS, RoiAlign
from microdet.detector.rfpn import add_coarser
from microdet.detector.settings import Architecture
from microdet.detector.targets import Targets

_SAMPLES = 64
_POSITIVE_IOU = 0.5
_GAIN = 0.15


class _Merge(nn.Module):
    """Pooling once from the sum of all levels needs no routing by size, so the exported graph has no branch."""

    def forward(self, levels: list[Tensor]) -> Tensor:
        merged = levels[-1]
        for level in reversed(levels[:-1]):
            merged = add_coarser(level, merged)
        return merged


class RoiHead(nn.Module):
    def __init__(self, settings: Architecture, class_count: int) -> None:
        super().__init__()
        self.settings = settings
        width = settings.head_width
        self.kind_weight = 0.0
        """More weight on telling the classes apart than on telling them from the background."""
        self.merge, self.pool = _Merge(), RoiAlign(settings.strides[0])
        self.hidden = nn.Sequential(
            nn.Linear(settings.channels * BINS**2, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.classes = nn.Linear(width, 1 + class_count)
        self.box = nn.Linear(width, 4)
        self.pose = nn.Linear(width, pose.OUTPUTS)

    def forward(self, levels: list[Tensor], rois: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For rows of (image, left, top, right, bottom): class logits with background first, boxes, pose outputs."""
        hidden = self.hidden(self.pool(self.merge(levels), rois).flatten(1))
        refined = boxes.decode(_GAIN * self.box(hidden).float(), rois[:, 1:])
        return self.classes(hidden).float(), refined, self.pose(hidden).float()

    def losses(
        self, levels: list[Tensor], proposals: list[Tensor], batch: list[Targets]
    ) -> dict[str, Tensor]:
        positive_rois, negative_rois, matched = [], [], []
        for image, (candidates, targets) in enumerate(zip(proposals, batch, strict=True)):
            candidates, assignment = _assign(candidates, targets)
            positives, negatives = assigners.sample(assignment, _SAMPLES)
            rois = functional.pad(candidates, (1, 0), value=image)
            positive_rois.append(rois[positives])
            negative_rois.append(rois[negatives])
            matched.append([column[assignment[positives]] for column in targets[:5]])
        classes, true_boxes, *poses = map(torch.cat, zip(*matched, strict=True))
        rois, count = torch.cat(positive_rois + negative_rois), len(classes)
        logits, refined, outputs = self(levels, rois)
        labels = functional.pad(classes + 1, (0, len(rois) - count))
        regression = box_loss(self.settings.box_loss, refined[:count], true_boxes, rois[:count, 1:])
        classification = 2 * smoothed_cross_entropy(logits, labels, self.settings.label_smoothing)
        if self.kind_weight:
            kinds = smoothed_cross_entropy(logits[:count, 1:], classes, self.settings.label_smoothing)
            classification = classification + self.kind_weight * kinds
        return {
            "class": classification,
            "box": 2 * regression / max(count, 1),
            **pose.pose_losses(outputs[:count], rois[:count, 1:], *poses),
        }


def box_loss(kind: str, refined: Tensor, truth: Tensor, proposals: Tensor) -> Tensor:
    if kind == "ciou":
        return complete_box_iou_loss(refined, truth, reduction="sum")
    deltas, wanted = boxes.encode(refined, proposals), boxes.encode(truth, proposals)
    return functional.smooth_l1_loss(deltas, wanted, beta=1 / 9, reduction="sum")


def smoothed_cross_entropy(logits: Tensor, labels: Tensor, epsilon: float) -> Tensor:
    """`epsilon` is shared among the wrong classes only; torch would share it among all."""
    count = logits.shape[1]
    total = functional.cross_entropy(
        logits, labels, label_smoothing=epsilon * count / (count - 1), reduction="sum"
    )
    return total / max(len(labels), 1)


def _assign(proposals: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """Adds shaken copies of the true boxes, so that the head learns before the RPN has."""
    truth = targets.boxes
    candidates = torch.cat([proposals, boxes.decode(0.12 * torch.randn_like(truth), truth)])
    # A row of zeros stands for the background, and lets an image without parts take the same path.
    overlap, owner = functional.pad(box_iou(truth, candidates), (0, 0, 0, 1)).max(dim=0)
    assignment = torch.where(overlap >= _POSITIVE_IOU, owner, assigners.NEGATIVE)
    return candidates, assigners.spare_ignored(assignment, candidates, targets.ignored)

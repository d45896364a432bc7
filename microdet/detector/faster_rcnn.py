"""The detector: backbone, (R)FPN, RPN and RoI head.

Images are uint8 RGB of shape (B, H, W, 3), of any size. Class 0 of the probabilities is the background.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import nms

from microdet.detector import boxes
from microdet.detector.backbone import Backbone, fold_batch_norm
from microdet.detector.pose import decode_pose
from microdet.detector.rfpn import Pyramid
from microdet.detector.roi_head import RoiHead
from microdet.detector.rpn import Rpn, assign_anchors, rpn_losses
from microdet.detector.settings import Architecture
from microdet.detector.targets import Targets

OUTPUT_NAMES = ("probabilities", "boxes", "rects", "faces", "polarity")
GREY, GAIN = 114, 1 / 58
"""ImageNet's mean and deviation, alike for all channels, so that an 8-bit network takes the pixels as they are."""
MIN_OBJECTNESS_LOGIT, LENIENT_OBJECTNESS_LOGIT = -0.5, -2.5
_PROPOSAL_NMS_IOU = 0.6


class FasterRcnn(nn.Module):
    def __init__(self, settings: Architecture, class_count: int, pretrained: bool = False) -> None:
        super().__init__()
        self.settings = settings
        # ALAS learns an IoU against all anchors, which stays far below odds learnt from an even sample.
        self.min_objectness_logit = (
            LENIENT_OBJECTNESS_LOGIT if settings.assigner == "alas" else MIN_OBJECTNESS_LOGIT
        )
        backbone = Backbone(settings.backbone, pretrained)
        if settings.neck == "rfpn" or settings.large:
            # Batch statistics differ between the two passes, and ResNet50's batches are too small for them.
            fold_batch_norm(backbone)
        self.pyramid = Pyramid(backbone, settings.channels, settings.strides, settings.neck == "rfpn")
        self.rpn = Rpn(settings.channels, settings.strides)
        self.head = RoiHead(settings, class_count)

    def _levels(self, images: Tensor) -> list[Tensor]:
        return self.pyramid((images.permute(0, 3, 1, 2).float() - GREY) * GAIN)

    def forward(self, image: Tensor, shortest_px: Tensor | float = 0) -> tuple[Tensor, ...]:
        """`OUTPUT_NAMES` for each proposal in one image that is long enough. Their number has no cap."""
        levels = self._levels(image)
        predicted = self.rpn.predict(levels).view(-1, 5)
        logits = predicted[:, 0]
        # The best anchor always goes on, so that a blank image needs no path of its own.
        rows = (logits >= logits.max().clamp(max=self.min_objectness_logit)).nonzero()[:, 0]
        proposals = boxes.decode(predicted[rows][:, 1:], self.rpn.anchors(levels, rows))
        logits, lengths = logits[rows], boxes.centres_and_sizes(proposals)[1].amax(dim=1)
        rows = ((lengths >= shortest_px) | (logits == logits.amax(dim=0))).nonzero()[:, 0]
        proposals = proposals[rows][nms(proposals[rows], logits[rows], _PROPOSAL_NMS_IOU)]
        class_logits, refined, outputs = self.head(levels, functional.pad(proposals, (1, 0)))
        return class_logits.softmax(dim=1), refined, *decode_pose(outputs, proposals)

    def losses(self, images: Tensor, *batch: Targets) -> dict[str, Tensor]:
        levels = self._levels(images)
        anchors, logits, deltas, _ = output = self.rpn(levels)
        scores, rows = logits.detach().topk(min(400, len(anchors)))
        candidates = boxes.decode(deltas.detach().take_along_dim(rows[..., None], dim=1), anchors[rows])
        proposals = [
            found[nms(found, score, _PROPOSAL_NMS_IOU)[:96]]
            for found, score in zip(candidates, scores, strict=True)
        ]
        first_stage = rpn_losses(self.settings, output, list(batch))
        return first_stage | self.head.losses(levels, proposals, list(batch))

    @torch.no_grad()
    def positives(self, images: Tensor, *batch: Targets) -> Tensor:
        """How many anchors learn from each box."""
        assignments = assign_anchors(self.settings, self.rpn(self._levels(images)), list(batch))
        return torch.cat(
            [
                owners[owners >= 0].bincount(minlength=len(targets.boxes))
                for owners, targets in zip(assignments, batch, strict=True)
            ]
        )

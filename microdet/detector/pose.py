"""The RoI branch for a rough oriented rectangle, the face and the polarity.

Its 11 outputs, relative to the proposal: the centre's shift (2), log length and width (2), the cosine and sine
of twice the axis angle, which has no seam at 90 degrees (2), face logits (3), and a vector to the cathode (2).
"""

import torch
from torch import Tensor
from torch.nn import functional

from microdet.detector.boxes import centres_and_sizes

OUTPUTS = 11
_GAIN = 0.2


def _frame(proposals: Tensor) -> tuple[Tensor, Tensor]:
    origins, sizes = centres_and_sizes(proposals)
    return origins, (sizes[:, :1] + sizes[:, 1:]) / 2


def _unit(angle: Tensor) -> Tensor:
    return torch.stack([angle.cos(), angle.sin()], dim=1)


def decode_pose(outputs: Tensor, proposals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Rects (R, 5), face probabilities (R, 3), and log-odds (R,) that the rect's angle points at the cathode."""
    origins, unit = _frame(proposals)
    angle = torch.atan2(outputs[:, 5], outputs[:, 4]) / 2
    centres, sides = (
        origins + _GAIN * outputs[:, :2] * unit,
        (_GAIN * outputs[:, 2:4]).clamp(-4, 2).exp() * unit,
    )
    rects = torch.cat([centres, sides, angle[:, None] * (180 / torch.pi)], dim=1)
    return rects, outputs[:, 6:9].softmax(dim=1), (outputs[:, 9:] * _unit(angle)).sum(dim=1)


def pose_losses(
    outputs: Tensor, proposals: Tensor, rects: Tensor, faces: Tensor, cathodes_deg: Tensor
) -> dict[str, Tensor]:
    """Each loss counts only the labels that tell it."""
    count, oriented, polar = max(len(outputs), 1), ~rects[:, 4].isnan(), ~cathodes_deg.isnan()
    origins, unit = _frame(proposals)
    place = torch.cat([(rects[:, :2] - origins) / unit, (rects[:, 2:4] / unit).log()], dim=1) / _GAIN
    wanted = torch.cat([place, _unit(2 * rects[:, 4].deg2rad())], dim=1)[oriented]
    errors = functional.smooth_l1_loss(outputs[oriented, :6], wanted, beta=0.1, reduction="none")
    towards = (outputs[polar, 9:] * _unit(cathodes_deg[polar].deg2rad())).sum(dim=1)
    # Without a visible mark the vector is drawn to zero, so that it does not guess.
    guess = outputs[~polar, 9:].square().sum()
    return {
        "rect": (0.4 * errors[:, :4].sum() + errors[:, 4:].sum()) / count,
        "face": functional.cross_entropy(outputs[:, 6:9], faces, ignore_index=-1, reduction="sum") / count,
        "polarity": (2 * functional.softplus(-towards).sum() + 0.05 * guess) / count,
    }

"""What the model makes of a frame, as labels to correct, and how sure it is."""

import numpy as np

from microdet.images import Rgb
from microdet.pipeline.stills import Detector
from microdet.result import Part
from microdet.workspace.records import Label

_FAINTEST = 0.15


def is_doubtful(part: Part) -> bool:
    """A part that the frame's edge cuts is doubtful for a reason that no training removes."""
    return "unsure" in part.flags and "cut_by_edge" not in part.flags


def propose(detector: Detector, rgb: Rgb, um_per_px: float | None) -> tuple[list[Label], float]:
    """The labels, and the probability that the most doubtful decision was right: to report, or to leave out."""
    threshold = detector.network.manifest.score_threshold
    found = detector.find(rgb, um_per_px, min(_FAINTEST, threshold))
    reported = found.presence >= threshold
    certainty = np.where(reported, found.scores, 1 - found.presence).min(initial=1)
    found = found[reported]
    parts = detector.report(rgb, found, None, source=None, zoom=None).parts or []
    labels = [
        Label(
            label=part.label,
            x=x,
            y=y,
            length=max(length, 1),
            width=max(width, 1),
            angle_deg=angle_deg if oriented else None,
            face=part.face,
            cathode_deg=part.px.cathode_deg,
            score=part.score,
        )
        for part, (x, y, length, width, angle_deg), oriented in zip(
            parts, found.rects.round(2).tolist(), found.oriented, strict=False
        )
    ]
    return labels, round(float(certainty), 4)

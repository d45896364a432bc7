"""The expected numbers are worked out on paper, from the method's description."""

import math

import pytest
import torch
from torchvision.ops import roi_align

from microdet.detector import boxes
from microdet.detector.assigners import (
    IGNORED,
    NEGATIVE,
    assign_adaptive,
    assign_fixed,
    sample,
    spare_ignored,
    standard_iou,
)
from microdet.detector.pooling import pool
from microdet.detector.pose import decode_pose, pose_losses
from microdet.detector.roi_head import box_loss, smoothed_cross_entropy
from microdet.detector.rpn import rpn_losses
from microdet.detector.targets import Targets

T = torch.tensor


def test_standard_iou():
    assert standard_iou(T([0.8, 0.7, 0.35, 0.0]), 0.7, 0.7).tolist() == pytest.approx([0.7, 0.7, 0.2975, 0])


def test_a_hard_box_gets_more_positives_from_the_adaptive_rule():
    # Its own threshold is 0.2975, and the ignored band starts at 0.208.
    ious = T([[0.35, 0.31, 0.299, 0.29, 0.21, 0.2, 0.0]])
    assert assign_adaptive(ious, 0.7).tolist() == [0, 0, 0, IGNORED, IGNORED, NEGATIVE, NEGATIVE]
    assert assign_fixed(ious).tolist() == [0, IGNORED] + [NEGATIVE] * 5


def test_an_easy_box_is_treated_as_by_the_fixed_rule():
    ious = T([[0.9, 0.75, 0.6, 0.35, 0.25]])
    assert (
        assign_adaptive(ious, 0.7).tolist()
        == assign_fixed(ious).tolist()
        == [0, 0, IGNORED, IGNORED, NEGATIVE]
    )


def test_an_anchor_goes_to_the_best_box_that_claims_it():
    assert assign_adaptive(T([[0.9, 0.5, 0.75], [0.0, 0.3, 0.0], [0.0, 0.0, 0.8]]), 0.7).tolist() == [0, 1, 2]


def test_without_overlap_everything_is_negative():
    assert (
        assign_adaptive(torch.zeros(0, 2), 0.7).tolist()
        == assign_adaptive(torch.zeros(1, 2), 0.7).tolist()
        == [NEGATIVE] * 2
    )


def test_ignored_regions_spare_only_negatives():
    candidates = T([[0.0, 0, 4, 4], [0, 0, 4, 4], [8, 8, 16, 16]])
    assert spare_ignored(T([NEGATIVE, 0, NEGATIVE]), candidates, T([[0.0, 0, 10, 10]])).tolist() == [
        IGNORED,
        0,
        NEGATIVE,
    ]


@pytest.mark.parametrize(("positives", "expected"), [(300, (128, 128)), (10, (10, 246))])
def test_at_most_half_of_a_sample_is_positive(positives, expected):
    assert tuple(map(len, sample(T([0] * positives + [NEGATIVE] * 500 + [IGNORED] * 50), 256))) == expected


def test_box_code():
    box, reference = T([[4.0, 0, 24, 10]]), T([[0.0, 0, 10, 20]])
    assert boxes.encode(box, reference)[0].tolist() == pytest.approx([0.9, -0.25, math.log(2), -math.log(2)])
    assert torch.allclose(boxes.decode(boxes.encode(box, reference), reference), box, atol=1e-5)


def test_ciou():
    # IoU 4/12; the centres are 2 apart squared; the hull's diagonal is 32 squared.
    v = 4 / math.pi**2 * (math.atan(2) - math.atan(0.5)) ** 2
    expected = 2 / 3 + 2 / 32 + v * v / (2 / 3 + v)
    assert box_loss(
        "ciou", T([[0.0, 0, 4, 2]]), T([[0.0, 0, 2, 4]]), T([[0.0, 0, 9, 9]])
    ).item() == pytest.approx(expected)


def test_rpn_uses_smooth_l1_on_positives_only():
    anchors, nothing = T([[0.0, 0, 10, 10], [50, 50, 60, 60]]), torch.zeros(0, 4)
    targets = Targets(T([0]), anchors[:1], nothing, nothing, nothing, nothing)
    losses = rpn_losses(
        anchors, torch.zeros(1, 2), T([[[0.1, 1, 0, 0], [5, 5, 5, 5]]]), [targets], assign_fixed
    )
    assert losses["proposal"].item() == pytest.approx(0.5 * 0.1**2 * 9 + (1 - 0.5 / 9))
    assert losses["objectness"].item() == pytest.approx(2 * math.log(2))


def test_label_smoothing_shares_epsilon_among_the_wrong_classes():
    expected = -(0.99 * math.log(0.7) + 0.005 * math.log(0.2) + 0.005 * math.log(0.1))
    assert smoothed_cross_entropy(T([[0.7, 0.2, 0.1]]).log(), T([0]), 0.01).item() == pytest.approx(expected)


def test_pooling_equals_roi_align():
    features = torch.rand(2, 5, 12, 17, generator=torch.Generator().manual_seed(0))
    rois = T([[1.0, 3, 9, 70, 41], [0, 50, 2, 136, 96]])
    expected = roi_align(features, rois, 7, 1 / 8, 1, aligned=True)
    assert torch.allclose(pool(features, rois, 8).permute(0, 3, 1, 2), expected, atol=1e-5)


def test_pose_decodes_to_what_its_loss_asks_for():
    proposal, outputs = (
        T([[0.0, 0, 30, 10]]),
        T([[1, -0.5, 0, 5 * math.log(0.5), 0.5, -(0.75**0.5), 0, 9, 0, -4, 0]]),
    )
    rects, faces, polarity = decode_pose(outputs, proposal)
    assert rects[0].tolist() == pytest.approx([19, 3, 20, 10, -30])
    assert (faces.argmax().item(), polarity.item()) == (1, pytest.approx(-4 * 0.75**0.5))
    right, wrong = (pose_losses(outputs, proposal, rects, T([1]), T([cathode])) for cathode in (150.0, -30.0))
    assert right["rect"] < 1e-9
    assert right["polarity"] < 0.1 < wrong["polarity"]

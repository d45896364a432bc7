"""The expected numbers are worked out on paper, from the method's description."""

import math

import pytest
import torch
from torchvision.ops import roi_align

from microdet.detector import boxes
from microdet.detector.alas import anchor_quality, assign_alas, quality_focal_loss
from microdet.detector.assigners import (
    IGNORED,
    NEGATIVE,
    assign_adaptive,
    assign_fixed,
    sample,
    spare_ignored,
    standard_iou,
)
from microdet.detector.pooling import RoiAlign
from microdet.detector.pose import decode_pose, pose_losses
from microdet.detector.roi_head import box_loss, smoothed_cross_entropy
from microdet.detector.rpn import RpnOutput, rpn_losses
from microdet.detector.settings import Architecture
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
    output = RpnOutput(anchors, torch.zeros(1, 2), T([[[0.1, 1, 0, 0], [5, 5, 5, 5]]]), [2])
    losses = rpn_losses(Architecture(assigner="fixed"), output, [targets])
    assert losses["proposal"].item() == pytest.approx(0.5 * 0.1**2 * 9 + (1 - 0.5 / 9))
    assert losses["objectness"].item() == pytest.approx(2 * math.log(2))


def test_quality_focal_loss():
    expected = [-(0.6**2) * (0.8 * math.log(0.2) + 0.2 * math.log(0.8)), -(0.2**2) * math.log(0.8), 0]
    assert quality_focal_loss(T(0.2).logit(), T([0.8, 0, 0.2])).tolist() == pytest.approx(expected, abs=1e-6)


def test_quality_falls_with_the_offset_in_box_sizes_and_with_the_loss():
    truth, anchors = T([[0.0, 0, 20, 10]]), T([[5.0, 0, 15, 10], [15, 2, 25, 12]])
    qualities = anchor_quality(truth, anchors, torch.zeros(2), T([[0.5, 1]]))
    assert qualities[0].tolist() == pytest.approx([1, math.exp(-(0.5**2 + 0.2**2) - 0.25 * math.log(2))])


def test_alas_takes_candidates_from_a_deviation_above_their_mean_quality():
    # The first level's tenth anchor is no candidate. The other ten have a mean of 0.5 and a deviation of 0.2.
    qualities = T([[0.7] * 5 + [0.3] * 4 + [0.1, 0.3]])
    ious = T([[0.9, 0.71, 0.69, 0, 0, 0.75, 0, 0, 0, 0.99, 0.8]])
    assert (assign_alas(qualities, ious, [10, 1]) == 0).nonzero()[:, 0].tolist() == [0, 1, 5, 10]


def test_alas_keeps_each_best_candidate_and_gives_a_shared_anchor_to_the_higher_iou():
    qualities, ious = T([[0.5] * 3, [0.5] * 3, [0.9] * 3]), T([[0.6, 0.7, 0], [0.55, 0.8, 0], [0, 0.1, 0.2]])
    assert assign_alas(qualities, ious, [3]).tolist() == [0, 1, 2]


def test_with_alas_objectness_learns_the_iou_of_the_predicted_box():
    anchors, nothing = T([[0.0, 0, 10, 10], [50, 50, 60, 60]]), torch.zeros(0, 4)
    targets = Targets(T([0]), T([[0.0, 0, 10, 8]]), nothing, nothing, nothing, nothing)
    output = RpnOutput(anchors, torch.zeros(1, 2), torch.zeros(1, 2, 4), [2])
    losses = rpn_losses(Architecture(assigner="alas"), output, [targets])
    assert losses["objectness"].item() == pytest.approx((0.3**2 + 0.5**2) * math.log(2))


def test_label_smoothing_shares_epsilon_among_the_wrong_classes():
    expected = -(0.99 * math.log(0.7) + 0.005 * math.log(0.2) + 0.005 * math.log(0.1))
    assert smoothed_cross_entropy(T([[0.7, 0.2, 0.1]]).log(), T([0]), 0.01).item() == pytest.approx(expected)


def test_pooling_equals_roi_align():
    features = torch.rand(2, 5, 12, 17, generator=torch.Generator().manual_seed(0))
    rois = T([[1.0, 3, 9, 70, 41], [0, 50, 2, 136, 96]])
    expected = roi_align(features, rois, 7, 1 / 8, 1, aligned=True)
    assert torch.allclose(RoiAlign(8)(features, rois).permute(0, 3, 1, 2), expected, atol=1e-5)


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

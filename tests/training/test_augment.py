import cv2
import numpy as np
import pytest

from microdet import geometry
from microdet.datasets.labels import Labels, Sample
from microdet.images import encode_image
from microdet.training.augment import AugmentedCrops
from microdet.training.crops import lengths_px, to_targets


@pytest.mark.parametrize("oriented", [True, False])
@pytest.mark.parametrize("scale", [1, 0.4])
def test_labels_follow_the_pixels(tmp_path, oriented, scale):
    rect = np.array([[330.0, 240, 60, 24, 0]])
    box, rgb = geometry.bounds(geometry.corners(rect)), np.zeros((500, 700, 3), np.uint8)
    rgb[228:252, 300:360], rgb[228:252, 350:360, 1:] = 200, 0  # The cathode's end is red.
    (tmp_path / "a.png").write_bytes(encode_image(rgb))
    labels = Labels(np.array([0]), box, rect if oriented else rect * np.nan, np.array([0]), np.array([0.0]))
    crops, rng, seen = (
        AugmentedCrops([Sample(tmp_path / "a.png", (700, 500), labels)], scale),
        np.random.default_rng(0),
        0,
    )
    for _ in range(25):
        crop, moved = crops(rng, 192)
        if not len(moved) or moved.boxes.min() < 3 or moved.boxes.max() > 189:
            continue
        seen += 1
        bright = crop.max(axis=2) > crop.max() / 2
        left, top, width, height = cv2.boundingRect(bright.astype(np.uint8))
        assert moved.boxes[0] == pytest.approx([left, top, left + width, top + height], abs=1.5)
        red = bright & (crop[..., 2] < crop[..., 0] / 2)
        way = np.argwhere(red).mean(axis=0)[::-1] - np.argwhere(bright).mean(axis=0)[::-1]
        assert abs(geometry.wrap_direction(geometry.heading_deg(way) - moved.cathodes_deg[0])) < 20
    assert seen > 5


def test_a_part_is_taught_only_at_the_sizes_at_which_it_is_searched_for(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_image(np.zeros((600, 600, 3), np.uint8)))
    boxes = np.array([[150.0, 150, 450, 450], [280, 280, 316, 316]])
    labels = Labels(np.arange(2), boxes, np.full((2, 5), np.nan), np.full(2, -1), np.full(2, np.nan))
    crops, rng = AugmentedCrops([Sample(tmp_path / "a.png", (600, 600), labels)], 1), np.random.default_rng(0)
    taught = [crops(rng, 256)[1] for _ in range(60)]
    large, small = (
        np.concatenate([lengths_px(one)[one.classes == kind] for one in taught]) for kind in (0, 1)
    )
    assert min(len(large), len(small)) > 10
    assert large.max() < 135
    assert np.percentile(small, 10) > 24


def test_what_the_frame_cuts_lies_at_the_edge_of_its_crops(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_image(np.zeros((600, 600, 3), np.uint8)))
    box = np.array([[0.0, 280, 20, 330]])
    labels = Labels(np.zeros(1, int), box, np.full((1, 5), np.nan), np.full(1, -1), np.full(1, np.nan))
    sample, rng = Sample(tmp_path / "a.png", (600, 600), labels), np.random.default_rng(0)
    crops = AugmentedCrops([sample], 1, augment=False)
    lefts = np.concatenate([crops(rng, 192)[1].boxes[:, 0] for _ in range(30)])
    assert len(lefts) > 10
    assert lefts == pytest.approx(0)


def test_a_small_image_stays_in_a_crop_that_turns_freely(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_image(np.zeros((96, 96, 3), np.uint8)))
    rect = np.array([[48.0, 48, 60, 30, 0]])
    box = geometry.bounds(geometry.corners(rect))
    labels = Labels(np.zeros(1, int), box, rect, np.full(1, -1), np.full(1, np.nan))
    crops, rng = AugmentedCrops([Sample(tmp_path / "a.png", (96, 96), labels)], 1), np.random.default_rng(0)
    boxes = np.vstack([crops(rng, 192)[1].boxes for _ in range(40)])
    assert len(boxes) > 30
    assert 0 < boxes.min() < boxes.max() < 192


def test_a_box_without_area_is_never_a_target():
    boxes = np.array([[5.0, 5, 5, 40], [40, 40, 10, 10], [5, 5, 40, 40]])
    labels = Labels(np.zeros(3, int), boxes, np.full((3, 5), np.nan), np.full(3, -1), np.full(3, np.nan))
    assert to_targets(labels).boxes.tolist() == [[5, 5, 40, 40]]

from types import SimpleNamespace

import numpy as np
import pytest

from microdet.datasets.labels import IGNORE, Labels
from microdet.training.evaluate import average_precision


def labels(classes, boxes):
    count = len(classes)
    return Labels(
        np.array(classes, int), np.array(boxes, float), np.zeros((count, 5)), np.zeros(count), np.zeros(count)
    )


def found(boxes, scores):
    return SimpleNamespace(boxes=np.array(boxes, float), scores=np.array(scores), labels=["A"] * len(scores))


def test_a_false_alarm_between_two_hits():
    truth = labels([0, 0, IGNORE], [[0, 0, 10, 10], [20, 0, 30, 10], [100, 0, 150, 50]])
    answers = found(
        [[110, 5, 120, 15], [0, 0, 10, 10], [50, 0, 60, 10], [20, 0, 30, 10]], [0.95, 0.9, 0.8, 0.7]
    )
    scores = average_precision([(truth, answers)], ["a", "unused"])
    assert scores["ap50"] == pytest.approx((51 * 1 + 50 * 2 / 3) / 101, abs=1e-4)
    assert scores["classes"]["unused"] == {"ap": None, "ap50": None, "labels": 0}


def test_more_than_100_parts_all_count():
    boxes = [[20 * index, 0, 20 * index + 10, 10] for index in range(150)]
    assert average_precision([(labels([0] * 150, boxes), found(boxes, [0.9] * 150))], ["a"])["ap"] == 1


def test_finding_nothing_scores_zero():
    assert average_precision([(labels([0], [[0, 0, 9, 9]]), found([], []))], ["a"])["ap50"] == 0

from types import SimpleNamespace

import numpy as np
import pytest

from microdet.pipeline.stills import Detector
from microdet.simulation.chips import CLASSES
from microdet.training.compare import Example, contender, run_trial, simulated_examples
from microdet.training.report import render_report
from microdet.training.threshold import best_threshold, raised_over_clutter
from microdet.workspace.comparison import judge
from microdet.workspace.records import Label, to_arrays

from ..made_up import detections

NAMES = ["led", "<i>"]
RECTS = [[30 + 50 * index, 30, 30, 16, 0] for index in range(4)]
TRUTH = to_arrays(
    [
        Label(label=name, x=x, y=y, length=length, width=width)
        for name, (x, y, length, width, _) in zip(["led", "led", "<i>", None], RECTS, strict=True)
    ],
    NAMES,
    (300, 100),
)
RIGHT = detections(RECTS, labels=np.array(["led", "LED", "<i>", "led"]))


def answering(found, threshold=0.5, classes=NAMES):
    classes = [SimpleNamespace(name=name) for name in classes]
    manifest = SimpleNamespace(name="model", sha256="", score_threshold=threshold, classes=classes)
    return SimpleNamespace(find=lambda *_: found, network=SimpleNamespace(manifest=manifest))


def compared(candidate, may_forget=False):
    examples = [Example(zoom, np.zeros((100, 300, 3), np.uint8), TRUTH, zoom) for zoom in ("1x", "2x")]
    trial, worst = run_trial("held-out", examples, NAMES, answering(RIGHT), candidate)
    return judge(contender(answering(RIGHT)), contender(candidate), [trial], may_forget), worst


def test_mistakes_are_counted_shown_and_block_promotion():
    comparison, worst = compared(answering(detections([RECTS[0], RECTS[2], [260, 70, 30, 16, 0]])))
    [trial] = comparison.trials
    assert trial.confusion == [[2, 0, 2], [2, 0, 0], [2, 0, 0]]
    assert [(row.name, row.labels) for row in trial.rows] == [
        ("all", 6),
        ("led", 4),
        ("<i>", 2),
        ("1x", 3),
        ("2x", 3),
    ]
    assert (trial.rows[1].candidate.recall, trial.rows[1].candidate.precision) == (0.5, 0.3333)
    assert not comparison.no_worse
    assert 'AP50 of class "<i>" on held-out images falls from 1.000 to 0.000' in comparison.objections
    page = render_report(comparison, [worst])
    assert "<i>" not in page
    assert all(text in page for text in ("missed led", "false led", "&lt;i&gt; as led", "data:image/jpeg"))


def test_an_equal_model_passes_unless_its_threshold_or_classes_spoil_it():
    assert compared(answering(RIGHT))[0].no_worse
    assert compared(answering(RIGHT, threshold=0.99))[0].objections == [
        "F1 on held-out images falls from 1.000 to 0.000"
    ]
    assert [compared(answering(RIGHT, classes=["led"]), forget)[0].no_worse for forget in (False, True)] == [
        False,
        True,
    ]


def test_without_a_held_out_image_nothing_is_no_worse():
    model = answering(RIGHT)
    assert not judge(
        contender(model), contender(model), [run_trial("held-out", [], NAMES, model, model)[0]], True
    ).no_worse


@pytest.mark.parametrize(
    ("part", "clutter", "threshold"), [(0.95, 0.1, 0.5), (0.95, 0.72, 0.75), (0.37, 0.22, 0.35)]
)
def test_the_threshold_separates_parts_from_clutter(part, clutter, threshold):
    found = detections([*RECTS[:2], [260, 70, 30, 16, 0]], presence=np.array([part, part, clutter]))
    assert best_threshold([(TRUTH, found)], NAMES) == threshold


@pytest.mark.parametrize(
    ("start", "own_part", "simulated_part", "clutter", "threshold"),
    [
        (0.5, 0.95, 0.95, 0.1, 0.5),
        (0.5, 0.95, 0.95, 0.72, 0.75),
        (0.5, 0.62, 0.95, 0.72, 0.5),
        (0.5, 0.95, 0.62, 0.72, 0.5),
        (0.8, 0.95, 0.62, 0.1, 0.8),
    ],
)
def test_the_threshold_rises_over_simulated_clutter_unless_that_loses_parts(
    start, own_part, simulated_part, clutter, threshold
):
    own = TRUTH, detections(RECTS[:2], labels=np.array(["led"] * 2), presence=np.full(2, own_part))
    found = detections(
        [*RECTS[:2], [260, 70, 30, 16, 0]],
        labels=np.array([CLASSES[0]] * 3),
        presence=np.array([simulated_part, simulated_part, clutter]),
    )
    assert raised_over_clutter(start, [own], NAMES, [(TRUTH[:2], found)]) == threshold


def test_a_real_model_is_scored_as_it_serves():
    detector, examples = Detector("compact"), list(simulated_examples(per_zoom=1))
    trial, _ = run_trial("simulated", examples, CLASSES, detector, detector)
    assert all(row.serving == row.candidate for row in trial.rows)
    assert trial.rows[0].candidate.recall > 0
    rgb, threshold = examples[-1].rgb, detector.network.manifest.score_threshold
    assert len(detector.find(rgb, min_score=0.05).above(threshold)) == pytest.approx(
        len(detector.find(rgb)), abs=1
    )

import numpy as np
import pytest
import torch

from microdet import Detector
from microdet.errors import ModelError
from microdet.inference.manifest import SHIPPED, SHIPPED_FOLDER, DetectorManifest, read_model
from microdet.inference.runtime import CPU, open_session
from microdet.simulation.scenes import random_scene
from microdet.training.export import export_detector
from microdet.training.weights import load_detector


def scene(size_wh, seed=0):
    return random_scene(np.random.default_rng(seed), size_wh, 25, harsh=False).rgb


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("model"), load_detector(SHIPPED_FOLDER / "compact")
    export_detector(model, folder, read_model(SHIPPED_FOLDER / "compact", DetectorManifest)[0])
    return model, read_model(folder, DetectorManifest)[1]


def test_onnx_agrees_with_torch_at_any_size_and_after_a_blank(exported):
    model, network = exported
    blank, session = np.full((100, 130, 3), 128, np.uint8), open_session(network, "test", CPU, 1)
    for rgb in (scene((333, 201)), blank, scene((97, 410), 1), scene((640, 480), 2), scene((9, 7))):
        with torch.no_grad():
            expected = [output.numpy() for output in model(torch.from_numpy(rgb)[None])]
        outputs = session.run(None, {"image": rgb[None], "shortest_px": np.zeros(1, np.float32)})
        if rgb is blank:  # All anchors tie, so the two may keep different ones.
            assert max(outputs[0][:, 1:].max(), expected[0][:, 1:].max()) < 0.1
            continue
        # Proposals of nearly equal score may swap places.
        rows = abs(expected[1][:, None] - outputs[1]).sum(axis=2).argmin(axis=1)
        assert len(outputs[0]) == len(expected[0])
        for output, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(output[rows], wanted, atol=0.02, rtol=1e-3)


def test_the_file_holds_no_paths(exported):
    assert b"site-packages" not in exported[1]
    assert b"faster_rcnn.py" not in exported[1]


@pytest.mark.parametrize("name", SHIPPED)
def test_a_quantised_model_finds_what_its_torch_twin_finds(name):
    rgb, model = scene((300, 220), 2), load_detector(SHIPPED_FOLDER / name).eval()
    with torch.no_grad():
        probabilities, boxes, *_ = (output.numpy() for output in model(torch.from_numpy(rgb)[None]))
    found = Detector(name).network(rgb, 0.9)
    found = found[found.scores > 0.9]
    assert len(found) >= 3
    for box, label in zip(found.boxes, found.labels, strict=True):
        twins = abs(boxes - box).max(axis=1) < 3
        assert probabilities[twins, 1 + ["resistor", "capacitor", "led"].index(label)].max(initial=0) > 0.7


@pytest.mark.parametrize("settings", [{"channels": 32}, {"head_width": 512}, {"neck": "none"}])
def test_settings_that_change_the_layers_are_refused(settings):
    with pytest.raises(ModelError, match="need --from imagenet"):
        load_detector(SHIPPED_FOLDER / "compact", settings=settings)


def test_classes_keep_their_weights_by_name():
    old = load_detector(SHIPPED_FOLDER / "compact").head.classes.weight
    new = load_detector(SHIPPED_FOLDER / "compact", ["diode", "LED"]).head.classes.weight
    assert torch.equal(new[[0, 2]], old[[0, 3]])

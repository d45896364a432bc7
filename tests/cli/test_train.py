import json

import cv2
import numpy as np

from microdet.images import encode_image

from .running import microdet


def write_beads(folder, name):
    """A YOLO set of round things, with one empty image and one box of no size."""
    rng = np.random.default_rng(0)
    for split in ("train", "test"):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for index in range(6):
            rgb, rows = np.full((200, 300, 3), 170, np.uint8), ["0 0.5 0.5 0 0"] if index == 1 else []
            for x in (50, 150, 250) if index else ():
                y, radius = int(rng.integers(30, 170)), int(rng.integers(14, 24))
                cv2.circle(rgb, (x, y), radius, (40, 60, 200), -1)
                rows.append(f"0 {x / 300} {y / 200} {radius / 150} {radius / 100}")
            (folder / f"images/{split}/{index}.png").write_bytes(encode_image(rgb))
            (folder / f"labels/{split}/{index}.txt").write_text("\n".join(rows))
    (folder / "data.yaml").write_text(f"train: images/train\ntest: images/test\nnames: [{name}]")


def test_a_new_class_is_learnt_and_served(tmp_path):
    write_beads(tmp_path / "data", "bead")
    command = (
        "train",
        tmp_path / "data",
        "--out",
        tmp_path / "beads",
        "--from",
        "compact",
        "--steps",
        50,
        "--forget",
    )
    trained = microdet(*command)
    assert (trained.returncode, trained.stdout) == (0, ""), trained.stderr
    assert "1.txt" in trained.stderr
    assert (
        json.loads(microdet("eval", tmp_path / "data", "--model", tmp_path / "beads", "--json").stdout)[
            "ap50"
        ]
        > 0.8
    )
    result = json.loads(
        microdet("detect", tmp_path / "data/images/test/2.png", "--model", tmp_path / "beads").stdout
    )
    best = result["parts"][0]
    assert (result["model"], best["label"], best["flags"], best["px"]["angle_deg"]) == (
        "beads",
        "bead",
        ["box_only"],
        None,
    )
    assert "already holds a model" in microdet(*command).stderr

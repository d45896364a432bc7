"""Residuals and times of `microdet calibrate` on real photos.

    python benchmarks/calibration.py FOLDER

Each picture's name must hold its kind of target. A micrometer, of 10 um, is also tried at many angles.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image

from microdet.calibration.levels import calibrate_level
from microdet.calibration.model import Target
from microdet.images import SUFFIXES, read_image
from microdet.sensor import Sensor


def command_row(path: Path, target: str) -> str:
    """The time is the whole command's, from the start of Python."""
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--target {target} --pitch-um 10 --zoom 1x --json --calibration".split()
        command = [sys.executable, "-m", "microdet", "calibrate", str(path), *flags, f"{folder}/c.json"]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if done.returncode:
        return f"| {path.name} | {done.stderr.strip()} |"
    row = "| {name} | {points} | {outliers} | {residual_px:.3f} | {scatter_px:.3f} | {seconds:.1f} |"
    return row.format(name=path.name, seconds=seconds, **json.loads(done.stdout))


def turned_scales(path: Path) -> list[float]:
    image = Image.fromarray(read_image(path))
    turned = (np.asarray(image.rotate(angle, Image.Resampling.BICUBIC)) for angle in range(0, 180, 13))
    sensor = Sensor(size_wh=image.size)
    return [calibrate_level(None, "1x", sensor, [rgb], "micrometer", 10).report.um_per_px for rgb in turned]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = [path for path in sorted(parser.parse_args().folder.iterdir()) if path.suffix.lower() in SUFFIXES]
    print("| Picture | Marks | Outliers | Residual, px | Scatter, px | Seconds |\n|---|---|---|---|---|---|")
    for path in paths:
        for target in get_args(Target):
            if target in path.name:
                print(command_row(path, target), flush=True)
    for path in paths:
        if "micrometer" in path.name:
            scales = turned_scales(path)
            print(f"\n{path.name} at {len(scales)} angles: {min(scales):.4f} to {max(scales):.4f} um/px")


if __name__ == "__main__":
    main()

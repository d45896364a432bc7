"""Times the shipped models beside their peers, in turns, on one simulated 640x480 frame with 20 parts.

    python benchmarks/speed.py [--rounds N] [--yolo yolo26n-obb.onnx]

Our time runs from pixels to finished poses; a peer's is its network alone, in the same onnxruntime.
Ultralytics is not a dependency. To make its file, in an environment of its own:

    yolo export model=yolo26n-obb.yaml format=onnx imgsz=480,640
"""

import io
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import typer
from torchvision.models.detection import fasterrcnn_resnet50_fpn

from microdet import Detector
from microdet.images import Rgb
from microdet.inference.runtime import CPU, open_session
from microdet.inference.search import search
from microdet.simulation.scenes import random_scene


def torchvision_network(planes: np.ndarray) -> bytes:
    """Untrained, with its defaults, except that it does not enlarge the frame to 800 px."""
    torch.manual_seed(0)
    model = fasterrcnn_resnet50_fpn(weights_backbone=None, num_classes=4, min_size=480, max_size=640).eval()
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (torch.from_numpy(planes),), file, input_names=["images"], dynamo=False)
    return file.getvalue()


def stages(name: str, rgb: Rgb) -> dict[str, Callable[[], object]]:
    detector = Detector(name, device="cpu")
    rough, found = search(detector.network, rgb), detector.find(rgb)
    return {
        name: partial(detector, rgb),
        f"  {name}: search": partial(search, detector.network, rgb),
        f"  {name}: gauge, {len(rough)} parts": partial(detector.gauge, rgb, rough),
        f"  {name}: result": partial(detector.report, rgb, found, None, source=None, zoom=None),
    }


def main(rounds: int = 15, yolo: Path | None = None) -> None:
    rgb = random_scene(
        np.random.default_rng(5), (640, 480), 22, harsh=False, lengths_px=(25, 80), count=20
    ).rgb
    planes = (rgb.transpose(2, 0, 1)[None] / np.float32(255)).copy()
    peers = {"torchvision": torchvision_network(planes)} | ({"yolo": yolo.read_bytes()} if yolo else {})
    jobs = stages("resnet50", rgb) | stages("compact", rgb)
    for name, network in peers.items():
        jobs[name] = partial(open_session(network, name, CPU, None).run, None, {"images": planes})
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            job()  # Brings its weights back into the cache.
            started = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - started)
    medians = {name: 1000 * statistics.median(values) for name, values in times.items()}
    for name, median in medians.items():
        print(f"{name:32}{median:8.1f} ms")
    for ours, peer in (("resnet50", "torchvision"), ("compact", "yolo")):
        if peer in medians:
            print(f"{ours} runs at {medians[peer] / medians[ours]:.2f} times the speed of {peer}")


if __name__ == "__main__":
    typer.run(main)

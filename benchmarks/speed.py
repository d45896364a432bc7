"""Times the shipped models beside their peers, in turns, on a 640x480 frame, trays and the stream.

    python -m benchmarks.speed [--rounds N] [--yolo yolo26n-obb.onnx]

Our time runs from pixels to finished poses; a peer's is its network alone, in the same onnxruntime.
Ultralytics is not a dependency. To make its file, in an environment of its own:

    yolo export model=yolo26n-obb.yaml format=onnx imgsz=480,640
"""

import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
import torch
import typer
from torchvision.models.detection import fasterrcnn_resnet50_fpn

from benchmarks import stream
from microdet import Detector
from microdet.images import Rgb, encode_image
from microdet.inference.runtime import CPU
from microdet.inference.search import search
from microdet.simulation.scenes import random_scene

COMMAND = (sys.executable, "-m", "microdet")


def torchvision_network(planes: np.ndarray) -> bytes:
    """Untrained, with its defaults, except that it does not enlarge the frame to 800 px."""
    torch.manual_seed(0)
    model = fasterrcnn_resnet50_fpn(weights_backbone=None, num_classes=4, min_size=480, max_size=640).eval()
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (torch.from_numpy(planes),), file, input_names=["images"], dynamo=False)
    return file.getvalue()


def peer_session(network: bytes) -> onnxruntime.InferenceSession:
    """With onnxruntime's defaults, as its users run it."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, int(os.environ.get("OMP_NUM_THREADS") or 0)
    return onnxruntime.InferenceSession(network, options, [CPU])


def stages(name: str, rgb: Rgb) -> dict[str, Callable[[], object]]:
    detector = Detector(name, device="cpu")
    rough, found = search(detector.network, rgb), detector.find(rgb)
    return {
        name: partial(detector, rgb),
        f"  {name}: search": partial(search, detector.network, rgb),
        f"  {name}: gauge, {len(rough)} parts": partial(detector.gauge, rgb, rough),
        f"  {name}: result": partial(detector.report, rgb, found, None, source=None, zoom=None),
    }


def scene(seed: int, count: int) -> Rgb:
    rng = np.random.default_rng(seed)
    return random_scene(rng, (640, 480), 22, harsh=False, lengths_px=(25, 80), count=count).rgb


def to_planes(rgb: Rgb) -> np.ndarray:
    return (rgb.transpose(2, 0, 1)[None] / np.float32(255)).copy()


def tray_jobs(yolo: Path | None, folder: Path) -> dict[str, Callable[[], object]]:
    """The peer's tiles overlap by a fifth, and are cut beforehand."""
    rgb = np.vstack([np.hstack([scene(8 * row + column, 17) for column in range(8)]) for row in range(8)])
    detector = Detector("compact", device="cpu")
    print(f"the tray has {rgb.size / 3e6:.1f} MP, and {len(detector(rgb).parts)} parts are found")
    jobs = {
        "compact, tray": partial(detector, rgb),
        "  a quarter of it": partial(detector, rgb[: len(rgb) // 4]),
    }
    (folder / "tray.bmp").write_bytes(encode_image(rgb, ".bmp"))
    process, peak = psutil.Popen([*COMMAND, "detect", folder / "tray.bmp"], stdout=subprocess.DEVNULL), 0
    with suppress(psutil.Error):
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    print(f"microdet detect takes {peak / 1e6:.0f} MB for it")
    if yolo:
        session, tile = peer_session(yolo.read_bytes()), to_planes(rgb[:480, :640])
        count = np.ceil((np.divide(rgb.shape[:2], (480, 640)) - 1) / 0.8 + 1).prod()
        jobs["yolo, tray"] = lambda: [session.run(None, {"images": tile}) for _ in range(int(count))]
    return jobs


def command_jobs(rgb: Rgb, folder: Path) -> dict[str, Callable[[], object]]:
    (folder / "frame.png").write_bytes(encode_image(rgb))
    run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return {
        f"microdet {words}": partial(run, [*COMMAND, *words.split()])
        for words in ("--help", "detect frame.png")
    }


def medians_ms(jobs: dict[str, Callable[[], object]], rounds: int, warm_s: float) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            # Brings its weights back into the cache, and outlasts the spinning of the job before.
            warm = time.perf_counter() + warm_s
            job()
            while time.perf_counter() < warm:
                job()
            started = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - started)
    return {name: 1000 * statistics.median(values) for name, values in times.items()}


def main(rounds: int = 15, yolo: Path | None = None) -> None:
    rgb = scene(5, 20)
    planes = to_planes(rgb)
    peers = {"torchvision": torchvision_network(planes)} | ({"yolo": yolo.read_bytes()} if yolo else {})
    jobs = {
        name: partial(peer_session(network).run, None, {"images": planes}) for name, network in peers.items()
    }
    medians = medians_ms(
        stages("resnet50", rgb) | {"torchvision": jobs.pop("torchvision")}, max(rounds // 3, 3), 0
    )
    medians |= medians_ms(stages("compact", rgb) | jobs, rounds, 0.1)
    with tempfile.TemporaryDirectory() as folder:
        medians |= medians_ms(tray_jobs(yolo, Path(folder)) | command_jobs(rgb, Path(folder)), 3, 0)
    for name, median in medians.items():
        print(f"{name:32}{median:8.1f} ms")
    for ours, peer in (("resnet50", "torchvision"), ("compact", "yolo"), ("compact, tray", "yolo, tray")):
        if peer in medians:
            print(f"{ours} runs at {medians[peer] / medians[ours]:.2f} times the speed of {peer}")
    for model in ("compact", "resnet50"):
        stream.main(6, model, idle=False, peer_ms=medians.get("yolo"))


if __name__ == "__main__":
    typer.run(main)

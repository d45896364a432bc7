"""`microdet doctor`."""

import platform
import sys
from collections.abc import Callable

import typer

from microdet.errors import MicrodetError


def doctor() -> None:
    """Say what works on this machine: which provider runs the models and why, cameras, and training."""
    from importlib.metadata import version

    import onnxruntime

    from microdet.inference.runtime import choose_provider, why_no_cuda

    typer.echo(f"microdet: {version('microdet')} on Python {platform.python_version()}, {sys.platform}")
    reason = f"not CUDA, because {why_no_cuda()}" if why_no_cuda() else "CUDA works"
    typer.echo(f"provider: {choose_provider('auto')} of onnxruntime {onnxruntime.__version__}; {reason}")
    works = _report("detection", _detection)
    _report("cameras", _cameras)
    _report("training", _training)
    raise typer.Exit(int(not works))


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        typer.echo(f"{name}: {check()}")
    except MicrodetError as error:
        typer.echo(f"{name}: {error}")
        return False
    return True


def _detection() -> str:
    import time

    import numpy as np

    from microdet.pipeline.stills import Detector
    from microdet.simulation.scenes import plain_scene

    detector, scene = Detector(), plain_scene(np.random.default_rng(0), (640, 480), 20, (40, 60))
    detector(scene.rgb)
    started = time.perf_counter()
    count = len(detector(scene.rgb).parts or [])
    return (
        f"{detector.network.manifest.name} finds {count} of {len(scene.labels)} simulated parts "
        f"in {1000 * (time.perf_counter() - started):.0f} ms at 640x480"
    )


def _cameras() -> str:
    from microdet.cameras.genicam.discovery import list_devices

    devices, reasons = list_devices()
    return "; ".join([*(device.name for device in devices), *reasons])


def _training() -> str:
    from microdet.workspace.jobs import require_training_extra

    require_training_extra()
    import torch

    from microdet.training.optimisers import best_device, has_fast_bfloat16

    precision = "bfloat16" if has_fast_bfloat16(best_device()) else "float32"
    return f"torch {torch.__version__} on {best_device().type}, in {precision}"

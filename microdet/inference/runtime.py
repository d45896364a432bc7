"""onnxruntime sessions, on CUDA when it is really there."""

import ctypes
import os
import sys
from functools import cache
from typing import Literal

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as faults

from microdet.errors import ModelError
from microdet.inference.manifest import NETWORK_FILE, SHIPPED_FOLDER

Device = Literal["auto", "cpu", "cuda"]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
RUNTIME_FAULTS = (
    faults.Fail,
    faults.InvalidArgument,
    faults.InvalidGraph,
    faults.InvalidProtobuf,
    faults.NotImplemented,
    faults.RuntimeException,
    faults.EPFail,
)


@cache
def why_no_cuda() -> str | None:
    """onnxruntime lists CUDA whether or not it works, and quietly uses the CPU when it does not."""
    if CUDA not in onnxruntime.get_available_providers():
        return "this onnxruntime has no CUDA support"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    if driver.cuInit(0):
        return "the NVIDIA driver finds no usable GPU"
    onnxruntime.preload_dlls()
    probe = onnxruntime.InferenceSession(SHIPPED_FOLDER / "gauge" / NETWORK_FILE, providers=[CUDA, CPU])
    return None if CUDA in probe.get_providers() else 'its libraries did not load; install the extra "[cuda]"'


def choose_provider(device: Device) -> str:
    if device not in ("auto", "cpu", "cuda"):
        raise ModelError(f'device "{device}" is unknown; use auto, cpu or cuda')
    if device == "cuda" and why_no_cuda():
        raise ModelError(f"CUDA was asked for, but {why_no_cuda()}")
    return CPU if device == "cpu" or why_no_cuda() else CUDA


def open_session(
    network: bytes, name: str, provider: str, threads: int | None
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Faults arrive as exceptions.
    options.intra_op_num_threads = threads or int(os.environ.get("OMP_NUM_THREADS") or 0)
    # Idle workers that spin would take the cores from the other network and from the camera.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = onnxruntime.InferenceSession(network, options, [provider], enable_fallback=False)
    except RUNTIME_FAULTS as error:
        raise ModelError(f"model {name} does not load: {str(error).splitlines()[0]}") from error
    if session.get_providers()[0] != provider:
        raise ModelError(f"model {name} does not load on {provider}")
    return session

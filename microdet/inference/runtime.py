"""onnxruntime sessions, on a GPU when it is really there."""

import ctypes
import hashlib
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as faults

from microdet.errors import ModelError
from microdet.inference.manifest import NETWORK_FILE, SHIPPED_FOLDER

Device = Literal["auto", "cpu", "cuda", "tensorrt"]
CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
RUNTIME_FAULTS = (
    faults.Fail,
    faults.InvalidArgument,
    faults.InvalidGraph,
    faults.InvalidProtobuf,
    faults.NotImplemented,
    faults.RuntimeException,
    faults.EPFail,
    RuntimeError,  # From a run with IO binding.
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
    if device not in get_args(Device):
        raise ModelError(f'device "{device}" is unknown; use auto, cpu, cuda or tensorrt')
    if device in ("cuda", "tensorrt") and why_no_cuda():
        raise ModelError(f"CUDA was asked for, but {why_no_cuda()}")
    return CPU if device == "cpu" or why_no_cuda() else TENSORRT if device == "tensorrt" else CUDA


def open_session(
    network: bytes, name: str, provider: str, threads: int | None
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Faults arrive as exceptions.
    options.intra_op_num_threads = threads or int(os.environ.get("OMP_NUM_THREADS") or 0)
    # Idle workers that spin would take the cores from the other network and from the camera.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    network, providers = (network, [CPU]) if provider == CPU else _for_gpu(network, provider)
    try:
        session = onnxruntime.InferenceSession(network, options, providers, enable_fallback=False)
    except RUNTIME_FAULTS as error:
        raise ModelError(f"model {name} does not load: {str(error).splitlines()[0]}") from error
    if session.get_providers()[0] != provider:
        raise ModelError(f"model {name} does not load on {provider}; are its libraries installed?")
    return session


def _for_gpu(network: bytes, provider: str) -> tuple[bytes, list[Any]]:
    from microdet.inference.unquantise import unquantised  # onnx is slow to import.

    # By default cuDNN tries every algorithm on each new size of picture, and the search makes many sizes.
    cuda = CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}
    if provider == CUDA:
        return unquantised(network, np.float16), [cuda]
    engines = Path.home() / ".cache" / "microdet" / "tensorrt" / hashlib.sha256(network).hexdigest()[:16]
    engines.mkdir(parents=True, exist_ok=True)
    caching = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(engines)}
    # TensorRT's switch for half precision is for all layers, and would round the coordinates to whole pixels.
    return unquantised(network, np.float32), [(TENSORRT, caching), cuda]


def run_bound(session: onnxruntime.InferenceSession, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    """With IO binding, so that a GPU gets the image in one copy and keeps the outputs until all are ready."""
    binding, device = session.io_binding(), "cpu" if session.get_providers()[0] == CPU else "cuda"
    for taken in session.get_inputs():
        binding.bind_cpu_input(taken.name, inputs[taken.name])
    for output in session.get_outputs():
        binding.bind_output(output.name, device)
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()

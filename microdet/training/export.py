"""From torch to a model folder."""

import contextlib
import hashlib
import io
import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from microdet.detector.backbone import fold_batch_norm
from microdet.detector.faster_rcnn import OUTPUT_NAMES, FasterRcnn
from microdet.detector.gauge_net import GaugeNet
from microdet.files import write_atomic
from microdet.inference import patches
from microdet.inference.manifest import MANIFEST_FILE, NETWORK_FILE, DetectorManifest, Manifest


def export_detector(model: FasterRcnn, folder: Path, manifest: DetectorManifest) -> None:
    """Folds `model`'s batch norms in place."""
    image = torch.randint(256, (1, 160, 224, 3), dtype=torch.uint8)
    graph = _trace(model, {"image": image}, [{1: "height", 2: "width"}], OUTPUT_NAMES)
    _write(graph, folder, manifest)


def export_gauge(model: GaugeNet, folder: Path, training: dict[str, Any]) -> None:
    inputs = {
        "patches": torch.zeros(2, patches.ROWS, patches.COLUMNS, 3, dtype=torch.uint8),
        "shapes": torch.zeros(2, 3),
    }
    graph = _trace(model, inputs, [{0: "parts"}, {0: "parts"}], ("readings",))
    _write(graph, folder, Manifest(name="gauge", training=training))


def _trace(
    model: nn.Module, inputs: dict[str, Tensor], free_axes: list[dict[int, str]], outputs: tuple[str, ...]
) -> onnx.ModelProto:
    fold_batch_norm(model)
    model.eval().to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            model,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=free_axes,
            opset_version=18,
            verbose=False,
        )
    return program.model_proto


def _write(graph: onnx.ModelProto, folder: Path, manifest: Manifest) -> None:
    network = graph.SerializeToString()
    signed = manifest.model_copy(update={"sha256": hashlib.sha256(network).hexdigest()})
    write_atomic(folder / NETWORK_FILE, network)
    write_atomic(folder / MANIFEST_FILE, signed.model_dump_json(indent=2).encode() + b"\n")

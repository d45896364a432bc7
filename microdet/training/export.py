"""From torch to a model folder."""

import hashlib
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from microdet.detector.backbone import fold_batch_norm
from microdet.detector.faster_rcnn import OUTPUT_NAMES, FasterRcnn
from microdet.detector.gauge_net import GaugeNet
from microdet.files import write_atomic
from microdet.images import Rgb
from microdet.inference import patches
from microdet.inference.manifest import MANIFEST_FILE, NETWORK_FILE, DetectorManifest, Input, Manifest
from microdet.training.quantise import Feed, fed_with_pixels, quantise

_HEAVY_IN_DETECTOR = (
    "pyramid:",
    "rpn.hidden:",
    "head.merge:",
    "head.pool.lookup:",
    "head.hidden.0:",
    "head.hidden.1:",
)
_HEAVY_IN_GAUGE = (*(f"convs.{layer}:" for layer in range(3, 15)), "picture:")


def export_detector(
    model: FasterRcnn, folder: Path, manifest: DetectorManifest, examples: Iterable[Rgb] | None = None
) -> None:
    """Folds `model`'s batch norms in place. With `examples` of its input, the file is quantised to 8 bits."""
    image = torch.randint(256, (1, 160, 224, 3), dtype=torch.uint8)
    inputs = {"image": image, "shortest_px": torch.zeros(1)}
    graph = _trace(model, inputs, [{1: "height", 2: "width"}, {}], OUTPUT_NAMES)
    if examples is not None:
        feeds: Iterable[Feed] = (
            {"image": rgb[None], "shortest_px": np.zeros(1, np.float32)} for rgb in examples
        )
        graph = fed_with_pixels(quantise(graph, _HEAVY_IN_DETECTOR, feeds))
    rgb_input, rgba_input = get_args(Input)
    taken = manifest.preprocessing.model_copy(update={"input": rgb_input if examples is None else rgba_input})
    _write(graph, folder, manifest.model_copy(update={"preprocessing": taken}))


def export_gauge(model: GaugeNet, folder: Path, training: dict[str, Any], examples: Iterable[Feed]) -> None:
    inputs = {
        "patches": torch.zeros(2, patches.ROWS, patches.COLUMNS, 3, dtype=torch.uint8),
        "shapes": torch.zeros(2, 3),
    }
    graph = _trace(model, inputs, [{0: "parts"}, {0: "parts"}], ("readings",))
    _write(quantise(graph, _HEAVY_IN_GAUGE, examples), folder, Manifest(name="gauge", training=training))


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
    assert program is not None  # Only the old exporter returns nothing.
    return program.model_proto


def _write(graph: onnx.ModelProto, folder: Path, manifest: Manifest) -> None:
    body = graph.graph
    for item in (body, *body.node, *body.input, *body.output, *body.value_info, *body.initializer):
        item.ClearField("metadata_props")  # Stack traces, with the paths of the machine that trained it.
    network = graph.SerializeToString()
    signed = manifest.model_copy(update={"sha256": hashlib.sha256(network).hexdigest()})
    write_atomic(folder / NETWORK_FILE, network)
    write_atomic(folder / MANIFEST_FILE, signed.model_dump_json(indent=2).encode() + b"\n")

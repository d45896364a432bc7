"""A model's ONNX file is also the start of its fine-tuning: weights are stored once, and never pickled."""

from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import numpy_helper

from microdet.detector.backbone import fold_batch_norm
from microdet.detector.faster_rcnn import FasterRcnn
from microdet.detector.settings import Architecture
from microdet.errors import ModelError
from microdet.inference.manifest import DetectorManifest, read_model

QUANTISED, STEP = "_quantized", "_scale"
"""Name endings of a weight's 8-bit values and of each output channel's step."""


def load_detector(
    folder: Path, class_names: list[str] | None = None, settings: dict[str, Any] | None = None
) -> FasterRcnn:
    """With `class_names`, a class keeps its weights where the model knows its name and starts afresh where not."""
    manifest, network = read_model(folder, DetectorManifest)
    known = [part.name.casefold() for part in manifest.classes]
    names = [name.casefold() for name in class_names] if class_names else known
    model = FasterRcnn(Architecture().changed(manifest.architecture | (settings or {})), len(names))
    fold_batch_norm(model)
    stored = {
        tensor.name: torch.tensor(numpy_helper.to_array(tensor))
        for tensor in onnx.load_from_string(network).graph.initializer
    }
    shared = [(0, 0), *((row, known.index(name) + 1) for row, name in enumerate(names, 1) if name in known)]
    new_rows, old_rows = map(list, zip(*shared, strict=True))
    rows: slice | list[int]
    for name, weights in model.state_dict().items():
        if name + QUANTISED in stored:
            stored[name] = stored[name + QUANTISED] * stored[name + STEP].view(-1, *[1] * (weights.ndim - 1))
        source, rows = stored.get(name, torch.empty(0)), slice(None)
        if weights.ndim == source.ndim == 4 and weights.shape[1] == 3:
            source = source[:, :3]  # Without the idle fourth channel.
        elif name == "rpn.output.weight" and source.ndim == 4:
            source = source.flatten(1)  # Version 1 has it as a 1x1 filter.
        elif name.startswith("head.classes."):
            source, rows = source[old_rows], new_rows
        if source.shape != weights[rows].shape:
            raise ModelError(f"{folder} has no weights for {name}; these settings need --from imagenet:NAME")
        weights[rows] = source
    return model

"""Static 8-bit quantisation of the heavy layers. Those that give scores and coordinates stay in floats."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from microdet.detector.faster_rcnn import GAIN, GREY
from microdet.images import Rgb


class _Examples(CalibrationDataReader):
    def __init__(self, images: Iterable[Rgb]) -> None:
        self._feeds = ({"image": rgb[None]} for rgb in images)

    def get_next(self) -> dict[str, Rgb] | None:
        return next(self._feeds, None)


def quantise(graph: onnx.ModelProto, examples: Iterable[Rgb]) -> onnx.ModelProto:
    """`examples` set the range of each activation. `graph` must still have the exporter's node metadata."""

    def scope(node: onnx.NodeProto) -> str:
        return next((entry.value for entry in node.metadata_props if entry.key == "namespace"), "")

    nodes = [
        node.name
        for node in graph.graph.node
        if ("/pyramid: " in scope(node) and (node.op_type == "Conv" or "/pyramid.fpn: " not in scope(node)))
        or "/rpn.hidden: " in scope(node)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "quantised.onnx")
        # It advises on the root logger about steps that the exporter has done.
        logging.disable(logging.WARNING)
        try:
            quantize_static(
                graph,
                path,
                _Examples(examples),
                op_types_to_quantize=["Conv", "Add", "Relu", "Clip", "MaxPool"],
                nodes_to_quantize=nodes,
                per_channel=True,
                reduce_range=True,  # 7-bit weights: with 8, sums overflow on CPUs without VNNI.
                activation_type=QuantType.QUInt8,
                # The two passes share a bias but not its scale, so the runtime quantises it for each.
                extra_options={"QuantizeBias": False},
            )
        finally:
            logging.disable(logging.NOTSET)
        return _fed_with_pixels(onnx.load(path))


def _fed_with_pixels(model: onnx.ModelProto) -> onnx.ModelProto:
    """The pixels are 8-bit values already, so the steps that turn them into floats and back are cut out."""
    graph = model.graph
    steps = [next(node for node in graph.node if "image" in node.input and node.op_type == "Transpose")]
    while steps[-1].op_type != "QuantizeLinear":
        steps.append(next(node for node in graph.node if steps[-1].output[0] in node.input))
    exact = dict(zip(steps[-1].input[1:], (np.float32(GAIN), np.uint8(GREY)), strict=True))
    for tensor in graph.initializer:
        if tensor.name in exact:
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(exact[tensor.name]), tensor.name))
    steps[0].output[0] = steps[-1].output[0]
    for node in steps[1:]:
        graph.node.remove(node)
    return model

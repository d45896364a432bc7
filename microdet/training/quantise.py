"""Static 8-bit quantisation of the backbone and the pyramid. The RPN and the RoI head stay in floats."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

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
        if "/pyramid: " in scope(node) and (node.op_type == "Conv" or "/pyramid.fpn: " not in scope(node))
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "quantised.onnx")
        logging.disable(
            logging.WARNING
        )  # It advises on the root logger about steps that the exporter has done.
        try:
            quantize_static(
                graph,
                path,
                _Examples(examples),
                op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
                nodes_to_quantize=nodes,
                per_channel=True,
                reduce_range=True,  # 7-bit weights: with 8, sums overflow on CPUs without VNNI.
                activation_type=QuantType.QUInt8,
                # The two passes share a bias but not its scale, so the runtime quantises it for each.
                extra_options={"QuantizeBias": False},
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(path)

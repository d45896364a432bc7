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

Feed = dict[str, np.ndarray]

_COMPUTING = ("Conv", "Gemm", "Add", "Relu", "Clip", "MaxPool")
_MOVING = ("Gather", "Reshape", "Transpose")


class _Examples(CalibrationDataReader):
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def quantise(graph: onnx.ModelProto, scopes: Iterable[str], examples: Iterable[Feed]) -> onnx.ModelProto:
    """`scopes` name modules or torch operations, as the exporter's node metadata does.

    `examples` set the range of each activation.
    """
    nodes = [
        node.name
        for node in graph.graph.node
        for entry in node.metadata_props
        if entry.key == "namespace" and any(f"/{scope}" in entry.value for scope in scopes)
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
                op_types_to_quantize=[*_COMPUTING, *_MOVING],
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


def fed_with_pixels(model: onnx.ModelProto) -> onnx.ModelProto:
    """The pixels are 8-bit values already, so the steps that turn them into floats and back are cut out.

    They gain an idle fourth channel, without which onnxruntime takes twice as long over the first layer.
    """
    graph = model.graph
    steps = [next(node for node in graph.node if "image" in node.input and node.op_type == "Transpose")]
    while steps[-1].op_type != "QuantizeLinear":
        steps.append(next(node for node in graph.node if steps[-1].output[0] in node.input))
    exact = dict(zip(steps[-1].input[1:], (np.float32(GAIN), np.uint8(GREY)), strict=True))
    for tensor in graph.initializer:
        if tensor.name in exact:
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(exact[tensor.name]), tensor.name))
        elif len(tensor.dims) == 4 and tensor.dims[1] == 3:
            padded = np.pad(numpy_helper.to_array(tensor), [(0, 0), (0, 1), (0, 0), (0, 0)])
            tensor.CopyFrom(numpy_helper.from_array(padded, tensor.name))
    graph.input[0].type.tensor_type.shape.dim[3].dim_value = 4
    del graph.value_info[:]
    steps[0].output[0] = steps[-1].output[0]
    for node in steps[1:]:
        graph.node.remove(node)
    return model

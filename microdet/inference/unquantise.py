"""Turns a model's 8-bit layers into floating-point ones, for a GPU.

CUDA has no kernels for them, and would unpack each weight and round each activation on every run.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_PACK, _UNPACK = "QuantizeLinear", "DequantizeLinear"


def unquantised(network: bytes, precision: type[np.floating]) -> bytes:
    """Only the 8-bit layers get `precision`. Scores and coordinates stay in float32."""
    model = onnx.load_from_string(network)
    graph, kind = model.graph, helper.np_dtype_to_tensor_dtype(np.dtype(precision))
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    readers = defaultdict(set)
    for node in graph.node:
        for name in node.input:
            readers[name].add(node.op_type)
    nodes, twins, packed = [], {}, set()

    def add(operation: str, inputs: list[str], output: str, **attributes: Any) -> None:
        nodes.append(helper.make_node(operation, inputs, [output], f"make {output}", **attributes))

    def constant(name: str, values: np.ndarray) -> str:
        constants[f"{name} unpacked"] = values.astype(precision)
        return f"{name} unpacked"

    for node in graph.node:
        source, output = [*node.input, ""][0], node.output[0]
        if node.op_type == _PACK:
            packed.add(output)
            step, zero = (constants[name] for name in node.input[1:])
            add("Cast", [source], output if zero else f"{output} cast", to=kind)
            if not zero:  # The quantiser has put the range in the place of a rectifier.
                limits = [constant(f"{output} {end}", end * step) for end in (0, 255)]
                add("Clip", [f"{output} cast", *limits], output)
        elif node.op_type == _UNPACK and source in constants:
            weights = constants[source]
            twins[output] = constant(output, (weights.T * constants[node.input[1]]).T)
        elif node.op_type == _UNPACK and source in packed:
            twins[output] = source
            add("Cast", [source], output, to=onnx.TensorProto.FLOAT)
        elif node.op_type == _UNPACK:  # The pixels.
            nodes.append(node)
            twins[output] = f"{output} cast"
            add("Cast", [output], twins[output], to=kind)
        else:
            operands = node.input[:2] if node.op_type == "Add" else [source]
            if all(name in twins for name in operands) and readers[output] == {_PACK}:
                biases = {
                    name for name in node.input if name in constants and constants[name].dtype.kind == "f"
                }
                node.input[:] = [
                    constant(name, constants[name]) if name in biases else twins.get(name, name)
                    for name in node.input
                ]
            nodes.append(node)
    used = {name for node in nodes for name in node.input} | {output.name for output in graph.output}
    graph = helper.make_graph(
        [node for node in nodes if used & set(node.output)],
        graph.name,
        graph.input,
        graph.output,
        [
            numpy_helper.from_array(np.asarray(values), name)
            for name, values in constants.items()
            if name in used
        ],
    )
    rebuilt = helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)
    return onnx.shape_inference.infer_shapes(rebuilt).SerializeToString()  # TensorRT needs the shapes.

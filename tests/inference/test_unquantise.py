"""The graphs that a GPU gets, run on the CPU."""

import numpy as np
import onnx
import pytest

from microdet.inference import network
from microdet.inference.manifest import SHIPPED
from microdet.inference.runtime import CPU, open_session
from microdet.inference.unquantise import unquantised
from microdet.simulation.scenes import plain_scene


@pytest.mark.parametrize("precision", [np.float16, np.float32])
@pytest.mark.parametrize("name", SHIPPED)
def test_a_gpus_graph_finds_what_the_8_bit_one_finds(name, precision, monkeypatch):
    def open_unquantised(stored, *_):
        graph = unquantised(stored, precision)
        model = onnx.load_from_string(graph)
        onnx.checker.check_model(model, full_check=True)
        assert "QuantizeLinear" not in {node.op_type for node in model.graph.node}
        filters = {tensor.data_type for tensor in model.graph.initializer if tensor.dims[2:] == [3, 3]}
        assert filters == {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(precision))}
        return open_session(graph, name, CPU, 1)

    rgb = plain_scene(np.random.default_rng(1), (240, 180), 25, (35, 70)).rgb
    expected = network.Network(name, "cpu")(rgb, 0.9)
    monkeypatch.setattr(network, "open_session", open_unquantised)
    found = network.Network(name, "cpu")(rgb, 0.5)
    assert len(expected) >= 3
    apart_px = abs(expected.boxes[:, None] - found.boxes).max(axis=2)
    assert apart_px.min(axis=1).max() < 3
    assert found.labels[apart_px.argmin(axis=1)].tolist() == expected.labels.tolist()

import pytest
import torch
from torch import nn

from microdet.inference.manifest import MANIFEST_FILE, NETWORK_FILE
from microdet.training.tempering import export_tempered, weights_of


@pytest.mark.parametrize(
    ("ap50s", "written"), [([None], 3), ([0.97], 3), ([0.9, 0.902], 3), ([0.9, 0.93], 4)]
)
def test_the_weights_go_back_unless_the_new_labels_need_them(tmp_path, ap50s, written):
    model, scores = nn.ModuleDict({"head": nn.ModuleDict({"classes": nn.Linear(1, 3)})}), iter(ap50s)
    bias = nn.init.zeros_(model.head.classes.bias)
    start = weights_of(model)
    nn.init.constant_(bias, 4)

    def export():
        for name in (NETWORK_FILE, MANIFEST_FILE):
            (tmp_path / name).write_text(str(bias.to(torch.int).tolist()))
        return next(scores)

    export_tempered(model, start, [False, True], tmp_path, export)
    assert {file.read_text() for file in tmp_path.iterdir()} == {f"[{written}, {written}, 4]"}
    assert list(scores) == []

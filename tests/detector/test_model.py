import pytest
import torch

from microdet.detector.backbone import Backbone, fold_batch_norm
from microdet.detector.faster_rcnn import FasterRcnn
from microdet.detector.rfpn import Pyramid
from microdet.detector.settings import VARIANTS
from microdet.detector.targets import Targets

NAN = float("nan")


def test_the_second_pass_starts_as_the_first_and_then_feeds_back():
    torch.manual_seed(0)
    pyramid, images = (
        Pyramid(Backbone("resnet50", False), 8, [4, 8, 16, 32], recursive=True).eval(),
        torch.randn(1, 3, 70, 50),
    )
    stages = [pyramid.backbone.stem(images)]
    for stage in pyramid.backbone.stages:
        stages.append(stage(stages[-1]))
    first = pyramid.fpn(stages[1:])
    assert all(map(torch.equal, pyramid(images), first))
    torch.nn.init.normal_(pyramid.feedback[0].weight)
    # F2 is fed into B2, so it can reach the coarsest level only by running the later stages again.
    assert not torch.allclose(pyramid(images)[-1], first[-1])


@pytest.mark.parametrize("name", ["resnet50", "mobilenetv4"])
def test_folding_keeps_the_features(name):
    backbone, images = Backbone(name, False), torch.randn(2, 3, 64, 64)
    network = torch.nn.Sequential(backbone.stem, *backbone.stages)
    network(images)
    before = network.eval()(images)
    fold_batch_norm(backbone)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in network.modules())
    assert torch.allclose(network(images), before, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"neck": "rfpn"},
        {"assigner": "alas"},
        {"neck": "none", "assigner": "fixed", "box_loss": "smooth_l1"},
    ],
)
@pytest.mark.parametrize("count", [0, 1])
def test_gradients_are_finite_without_parts_and_with_upright_labels(settings, count):
    model = FasterRcnn(VARIANTS["compact"].changed(settings), 2)
    columns = (
        torch.tensor([1]),
        torch.tensor([[5.0, 9, 40, 30]]),
        torch.full((1, 5), NAN),
        torch.tensor([-1]),
        torch.tensor([NAN]),
    )
    targets = Targets(*(column[:count] for column in columns), torch.zeros(0, 4))
    losses = model.losses(torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8), targets, targets)
    sum(losses.values()).backward()
    assert losses["rect"] == losses["face"] == 0
    assert (losses["box"] > 0) == bool(count)
    assert all(weights.grad.isfinite().all() for weights in model.parameters() if weights.grad is not None)


def test_alas_gets_a_lower_bar_for_proposals_since_its_scores_are_ious():
    counts = []
    for assigner in ("adaptive", "alas"):
        model = FasterRcnn(VARIANTS["compact"].changed({"assigner": assigner}), 1).eval()
        torch.nn.init.zeros_(model.rpn.output.weight)
        model.rpn.output.bias.data = torch.tensor([-1.5, 0, 0, 0, 0]).repeat(3)
        model.rpn.output.bias.data[0] = -1.4
        with torch.no_grad():
            counts.append(len(model(torch.zeros(1, 8, 8, 3, dtype=torch.uint8))[0]))
    assert counts[0] < counts[1]

"""A timm classifier cut into a stem and the four stages B2..B5, at strides 4, 8, 16 and 32."""

from itertools import pairwise
from typing import Any

import timm
import torch
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

_TIMM_NAMES = {
    "vgg16": "vgg16.tv_in1k",
    "resnet50": "resnet50.tv_in1k",
    "mobilenetv4": "mobilenetv4_conv_small.e2400_r224_in1k",
}
_MOST_GAIN = 2.5


class Backbone(nn.Module):
    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        source: Any = timm.create_model(_TIMM_NAMES[name], pretrained=pretrained)
        if name == "resnet50":
            self.stem = nn.Sequential(source.conv1, source.bn1, source.act1, source.maxpool)
            self.stages = nn.ModuleList([source.layer1, source.layer2, source.layer3, source.layer4])
            self.widths = (256, 512, 1024, 2048)
        elif name == "vgg16":
            self.stem = source.features[:10]
            self.stages = nn.ModuleList(
                source.features[start:end] for start, end in pairwise((10, 16, 23, 30, 31))
            )
            self.widths = (256, 512, 512, 512)
        else:
            self.stem = nn.Sequential(source.conv_stem, source.bn1)
            # The last stage's further blocks see more than a whole training crop, so they learn its borders.
            self.stages = nn.ModuleList([*source.blocks[:3], source.blocks[3][:1]])
            for module in list(self.modules()):
                if isinstance(module, BatchNormAct2d):
                    _tame(module)
                elif isinstance(module, nn.Conv2d) and module.groups > 1 and module.stride != (1, 1):
                    module.__class__ = _FloatConv
            self.widths = (32, 64, 96, 128)


class _FloatConv(nn.Conv2d):
    """On a CPU, the gradient of a strided depthwise filter is fifty times slower in bfloat16."""

    def forward(self, features: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


@torch.no_grad()
def _tame(norm: BatchNormAct2d) -> None:
    """MobileNetV4 amplifies a few channels into spikes, which drown the others and leave no room in 8 bits."""
    norm.eps = 5e-3
    if isinstance(norm.act, nn.ReLU):
        norm.act = nn.Hardtanh(0, 10, inplace=True)
    else:
        damping = (_MOST_GAIN / norm.weight.abs()).clamp(max=1)
        norm.weight.mul_(damping)
        norm.bias.mul_(damping)


def fold_batch_norm(module: nn.Module) -> None:
    """Freezes each batch norm by merging it into the convolution before it."""
    for (conv_name, conv), (norm_name, norm) in pairwise(list(module.named_children())):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            setattr(module, conv_name, fuse_conv_bn_eval(conv.eval(), norm.eval()))
            # timm keeps the activation inside some of its norms.
            setattr(module, norm_name, getattr(norm, "act", nn.Identity()))
    for child in module.children():
        fold_batch_norm(child)

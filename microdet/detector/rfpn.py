"""The recursive feature pyramid.

Pass 1 is an ordinary FPN: B2..B5 give F2..F5. Each Fi is projected to its stage's width and added to that stage's
output. The same stages and the same FPN run again on these sums, and give F'2..F'5.
"""

import torch
from torch import Tensor, nn

from microdet.detector.backbone import Backbone


def add_coarser(fine: Tensor, coarse: Tensor) -> Tensor:
    """Each coarse cell is added to the four above it, which keeps them aligned when a side is odd."""
    # onnxruntime gathers whole cells many times faster than it resizes in 8 bits.
    rows, columns = ((torch.arange(size, device=fine.device) / 2).long() for size in fine.shape[2:])
    return fine + coarse.permute(0, 2, 3, 1).index_select(2, columns).index_select(1, rows).permute(
        0, 3, 1, 2
    )


def _conv(inputs: int, outputs: int, kernel: int, normalised: bool) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    return (
        nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
        if normalised
        else nn.Sequential(conv)
    )


class Fpn(nn.Module):
    def __init__(self, widths: tuple[int, ...], channels: int, normalised: bool) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(_conv(width, channels, 1, normalised) for width in widths)
        self.smooth = nn.ModuleList(_conv(channels, channels, 3, normalised) for _ in widths)

    def forward(self, stages: list[Tensor]) -> list[Tensor]:
        levels = [lateral(stage) for lateral, stage in zip(self.lateral, stages, strict=True)]
        for index in reversed(range(len(levels) - 1)):
            levels[index] = add_coarser(levels[index], levels[index + 1])
        return [smooth(level) for smooth, level in zip(self.smooth, levels, strict=True)]


class Pyramid(nn.Module):
    """Images (B, 3, H, W) to one map of `channels` for each of `strides`."""

    def __init__(self, backbone: Backbone, channels: int, strides: list[int], recursive: bool) -> None:
        super().__init__()
        self.backbone = backbone
        depth = (4, 8, 16, 32).index(strides[-1]) + 1
        del backbone.stages[depth:]
        widths = backbone.widths[depth - len(strides) : depth]
        self.fpn = Fpn(widths, channels, normalised=not recursive)
        self.feedback = nn.ModuleList(nn.Conv2d(channels, width, 1) for width in widths if recursive)
        # Pass 2 starts as a copy of pass 1, with the pretrained features intact.
        for parameter in self.feedback.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> list[Tensor]:
        # The stages are shared, so they learn from pass 2 alone, which saves a third of a training step.
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.feedback):
            outputs = [self.backbone.stem(images)]
            for stage in self.backbone.stages:
                outputs.append(stage(outputs[-1]))
        first = outputs[-len(self.fpn.lateral) :]
        levels = self.fpn(first)
        if not self.feedback:
            return levels
        sums = [first[0] + self.feedback[0](levels[0])]
        later_stages = list(self.backbone.stages)[1 - len(levels) :]
        for stage, project, level in zip(later_stages, list(self.feedback)[1:], levels[1:], strict=True):
            sums.append(stage(sums[-1]) + project(level))
        return self.fpn(sums)

"""RoIAlign with one sample for each bin, as gathers of whole feature vectors.

It gives torchvision's numbers, and on a CPU its gradient is several times quicker.
"""

import torch
from torch import Tensor

BINS = 7


def pool(features: Tensor, rois: Tensor, stride: int) -> Tensor:
    """(B, C, H, W) and rows of (image, left, top, right, bottom) give (R, BINS, BINS, C). The border repeats."""
    _, channels, height, width = features.shape
    vectors = features.permute(0, 2, 3, 1).reshape(-1, channels)
    columns, column_weights = _neighbours(rois[:, 1:2] / stride, rois[:, 3:4] / stride, width)
    rows, row_weights = _neighbours(rois[:, 2:3] / stride, rois[:, 4:5] / stride, height)
    starts = [(rois[:, :1].long() * height + row) * width for row in rows]
    taps = [
        vectors.index_select(0, (start[:, :, None] + column[:, None]).flatten())
        * (row_weight[:, :, None] * column_weight[:, None]).reshape(-1, 1).to(vectors.dtype)
        for start, row_weight in zip(starts, row_weights, strict=True)
        for column, column_weight in zip(columns, column_weights, strict=True)
    ]
    return sum(taps[1:], taps[0]).view(-1, BINS, BINS, channels)


def _neighbours(start: Tensor, end: Tensor, size: int) -> tuple[list[Tensor], list[Tensor]]:
    """Along one axis, the two cells round each bin's centre and their weights, each (R, BINS)."""
    centres = start + (end - start) * (torch.arange(BINS, device=start.device) + 0.5) / BINS - 0.5
    before = centres.floor()
    cells = [cell.long().clamp(min=0).clamp(max=size - 1) for cell in (before, before + 1)]
    return cells, [1 + before - centres, centres - before]

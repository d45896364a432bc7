"""RoIAlign with one sample for each bin, as gathers of whole feature vectors.

It gives torchvision's numbers, and on a CPU its gradient is several times quicker.
"""

import torch
from torch import Tensor, nn

BINS = 7


class _Lookup(nn.Module):
    """A module, so that the quantiser finds these steps under its name."""

    def forward(self, features: Tensor, taps: tuple[Tensor, ...]) -> list[Tensor]:
        vectors = features.permute(0, 2, 3, 1).flatten(0, 2)
        return [vectors.index_select(0, cells) for cells in taps]


class RoiAlign(nn.Module):
    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride, self.lookup = stride, _Lookup()

    def forward(self, features: Tensor, rois: Tensor) -> Tensor:
        """(B, C, H, W) and rows of (image, left, top, right, bottom) give (R, BINS, BINS, C). The border repeats."""
        _, channels, height, width = features.shape
        starts, ends = (rois[:, 1:, None] / self.stride).chunk(2, dim=1)
        centres = starts - 0.5 + (ends - starts) * ((torch.arange(BINS, device=rois.device) + 0.5) / BINS)
        # The cells before and after each bin's centre, as (2, R, x or y, BINS).
        cells = centres.floor() + torch.arange(2.0, device=rois.device).view(2, 1, 1, 1)
        column_weights, row_weights = (1 - (cells - centres).abs()).chunk(2, dim=2)
        columns, rows = cells.clamp(min=0).long().chunk(2, dim=2)
        rows = (rois[:, :1, None].long() * height + rows.clamp(max=height - 1)) * width
        taps = rows.view(2, 1, -1, BINS, 1) + columns.clamp(max=width - 1)
        weights = row_weights.reshape(2, 1, -1, BINS, 1) * column_weights
        # Corner by corner and in place, as all four at once would not fit in the processor's cache.
        vectors = self.lookup(features, taps.view(4, -1).unbind())
        shares = weights.view(4, -1, 1).to(features.dtype).unbind()
        pooled = vectors[0] * shares[0]
        for corner, share in zip(vectors[1:], shares[1:], strict=True):
            pooled.addcmul_(corner, share)
        return pooled.view(-1, BINS, BINS, channels)

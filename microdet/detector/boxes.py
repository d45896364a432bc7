"""Faster R-CNN's code for one box relative to another: the centre's shift in sizes, and the log of the sizes."""

import torch
from torch import Tensor

_MAX_LOG_GROWTH = 4.0


def centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def encode(boxes: Tensor, references: Tensor) -> Tensor:
    centres, sizes = centres_and_sizes(boxes)
    origins, units = centres_and_sizes(references)
    return torch.cat([(centres - origins) / units, (sizes / units).log()], dim=-1)


def decode(deltas: Tensor, references: Tensor) -> Tensor:
    origins, units = centres_and_sizes(references)
    centres = origins + deltas[..., :2] * units
    halves = deltas[..., 2:].clamp(-_MAX_LOG_GROWTH, _MAX_LOG_GROWTH).exp() * units / 2
    return torch.cat([centres - halves, centres + halves], dim=-1)

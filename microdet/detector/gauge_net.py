"""The gauge's network. `microdet.inference.patches` describes its patches and its outputs."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _conv(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    ]


class GaugeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.Sequential(
            *_conv(3, 32, 4, 2),
            *_conv(32, 48, 3, 2),
            *_conv(48, 48, 3, 1),
            *_conv(48, 64, 3, 2),
            *_conv(64, 64, 3, 1),
        )
        self.picture = nn.Linear(64 * 4 * 6, 192)
        self.shape = nn.Linear(3, 192)
        self.hidden = nn.Linear(192, 192)
        self.output = nn.Linear(192, 14)

    def forward(self, patches: Tensor, shapes: Tensor) -> Tensor:
        """Patches (N, 32, 48, 3) of uint8 and their shapes (N, 3) give (N, 14)."""
        pixels = patches.permute(0, 3, 1, 2).float()
        pixels = pixels - pixels.mean(dim=(2, 3), keepdim=True)
        pixels = pixels / (pixels.abs().mean(dim=(1, 2, 3), keepdim=True) + 2)
        features = (self.picture(self.convs(pixels).flatten(1)) + self.shape(shapes)).relu().float()
        with torch.autocast(patches.device.type, enabled=False):  # Half precision would round the offsets.
            return self.output(features + self.hidden(features).relu())

    def losses(self, patches: Tensor, shapes: Tensor, truth: Tensor) -> dict[str, Tensor]:
        """`truth` is five offsets, log blur, and the probabilities of: fits, covered, cathode ahead."""
        outputs = self(patches, shapes)
        fits = truth[:, 6]
        errors, log_spread = (outputs[:, :5] - truth[:, :5]).abs(), outputs[:, 5:10]
        # Laplace likelihood, weighted by the root of the spread so that hard patches are not given up.
        likelihood = (errors * (-log_spread).exp() + log_spread) * (log_spread.detach() / 2).exp()
        verdicts = functional.binary_cross_entropy_with_logits(
            outputs[:, 11:], truth[:, 6:], reduction="none"
        )
        return {
            "offsets": (fits * (likelihood * likelihood.new_tensor([1, 1, 0.4, 0.4, 1])).sum(dim=1)).mean(),
            "blur": (fits * (outputs[:, 10] - truth[:, 5]).abs()).mean() / 2,
            "fits": verdicts[:, 0].mean(),
            "covered": (fits * verdicts[:, 1]).mean(),
            "mark": 3 * (fits * verdicts[:, 2]).mean(),
        }

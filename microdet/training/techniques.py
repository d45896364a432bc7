"""The training techniques that cost nothing at inference."""

import math
from dataclasses import dataclass

_WARM_UP = 0.03


@dataclass(frozen=True)
class Techniques:
    augmentation: bool = True
    warm_cosine: bool = True
    random_sizes: bool = True
    seed: int = 0

    @property
    def crop_sides(self) -> tuple[int, ...]:
        return (128, 192, 192, 256) if self.random_sizes else (192,)

    def rate_factor(self, spent: float) -> float:
        """Over a budget from 0 to 1: linear warm-up and cosine decay to zero, or else two steps down."""
        if not self.warm_cosine:
            return 0.1 ** ((spent > 0.7) + (spent > 0.9))
        if spent < _WARM_UP:
            return 0.02 + 0.98 * spent / _WARM_UP
        return (1 + math.cos(math.pi * (spent - _WARM_UP) / (1 - _WARM_UP))) / 2


ALL_TECHNIQUES = Techniques()

"""Takes a fine-tuned model part of the way back to its start.

That restores most of what the old classes lost, and costs a new class little once it is well learnt.
"""

import logging
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from microdet.files import write_atomic
from microdet.inference.manifest import MANIFEST_FILE, NETWORK_FILE

_KEPT_SHARE = 0.75
_WELL_LEARNT_AP50, _SAME_AP50 = 0.95, 0.005

log = logging.getLogger(__name__)


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    return {name: weights.to("cpu", copy=True) for name, weights in model.state_dict().items()}


def export_tempered(
    model: nn.Module,
    start: dict[str, Tensor],
    is_new: list[bool],
    folder: Path,
    export: Callable[[], float | None],
) -> None:
    """Unless that costs AP50 on the validation images, which `export` gives for the model that it has written."""
    trained = weights_of(model)
    tempered = {name: start[name].lerp(weights, _KEPT_SHARE) for name, weights in trained.items()}
    for name in ("head.classes.weight", "head.classes.bias"):
        rows = torch.tensor([False, *is_new])
        tempered[name][rows] = trained[name][rows]
    model.load_state_dict(tempered)
    if (ap50 := export()) is None or ap50 >= _WELL_LEARNT_AP50:
        return
    files = {name: (folder / name).read_bytes() for name in (NETWORK_FILE, MANIFEST_FILE)}
    model.load_state_dict(trained)
    if (export() or 0) > ap50 + _SAME_AP50:
        log.info("The new labels need all that was learnt, so the old classes may have lost a little")
        return
    for name, content in files.items():
        write_atomic(folder / name, content)

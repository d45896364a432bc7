"""The optimisation loop: a budget, a progress bar, and checkpoints that resume."""

import io
import logging
import math
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from microdet.errors import TrainingError
from microdet.files import write_atomic
from microdet.training import ranks
from microdet.training.optimisers import has_fast_bfloat16
from microdet.training.techniques import ALL_TECHNIQUES
from microdet.workspace.jobs import CHECKPOINT_FILE

Watch = Callable[[int, float, dict[str, float]], bool]
"""Hears each step's number, the share of the budget spent, and the losses. True cancels the run."""

_CHECKPOINT_VERSION = 2
_SAVE_EVERY_S = 60
_FREEZE_NORMS_AT = 0.75
"""From here batch norms use their running statistics, so that the weights settle on what serving computes."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Budget:
    """Training ends when either is spent. Steps give the same model on a faster machine; minutes do not."""

    minutes: float = math.inf
    steps: float = math.inf

    @classmethod
    def of(cls, minutes: float | None, steps: int | None, default_minutes: float) -> "Budget":
        return cls(minutes or (math.inf if steps else default_minutes), steps or math.inf)

    def spent(self, seconds: float, steps: int) -> float:
        return max(seconds / 60 / self.minutes, steps / self.steps)


class _Losses(nn.Module):
    """DistributedDataParallel shares gradients only for what goes through `forward`."""

    def __init__(self, model: nn.Module, losses: Callable[..., dict[str, Tensor]]) -> None:
        super().__init__()
        self.model, self.forward = model, losses


def fit(
    model: nn.Module,
    losses: Callable[..., dict[str, Tensor]],
    optimisers: list[torch.optim.Optimizer],
    batches_from: Callable[[int], Iterable[Sequence[Any]]],
    budget: Budget,
    folder: Path,
    run: str,
    watch: Watch | None = None,
    rate_factor: Callable[[float], float] = ALL_TECHNIQUES.rate_factor,
) -> dict[str, float]:
    """Trains in place, and gives the steps and minutes used. `run` tells this run's checkpoint from another's."""
    device, checkpoint = next(model.parameters()).device, folder / CHECKPOINT_FILE
    parts: list[Any] = [model, *optimisers]
    step, seconds = _resume(checkpoint, run, parts)
    if ranks.is_joined():
        losses = DistributedDataParallel(_Losses(model, losses), find_unused_parameters=True)
    console = Console(stderr=True, quiet=ranks.rank() > 0)
    totals, saved_step, saved_s, cancelled = defaultdict[str, float](float), step, seconds, 0.0
    columns = (BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), "{task.description}")
    started = time.monotonic() - seconds
    with Progress(
        *columns, console=console, disable=not console.is_terminal, refresh_per_second=1
    ) as progress:
        bar = progress.add_task("", total=1)
        for batch in batches_from(step):
            if (spent := budget.spent(seconds, step)) >= 1 or cancelled:
                break
            model.train(spent < _FREEZE_NORMS_AT)
            with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
                terms = losses(*(item.to(device) for item in batch))
            loss = torch.stack(list(terms.values())).sum()
            if not loss.isfinite():
                raise TrainingError(
                    f"the loss stopped being finite at step {step}; the last checkpoint is kept"
                )
            _descend(model, loss, optimisers, rate_factor(spent))
            # With one clock for all ranks, they use the same rate and stop at the same step.
            step, [seconds] = step + 1, ranks.largest(time.monotonic() - started)
            values = {name: term.item() for name, term in terms.items()}
            [cancelled] = ranks.largest(bool(watch and watch(step, budget.spent(seconds, step), values)))
            for name, value in values.items():
                totals[name] += value
            progress.update(bar, completed=spent, description=f"step {step}, loss {loss.item():.3f}")
            if seconds - saved_s > _SAVE_EVERY_S:
                means = ", ".join(
                    f"{name} {total / (step - saved_step):.3f}" for name, total in totals.items()
                )
                console.print(f"{spent:4.0%} step {step}: {means}", soft_wrap=True, highlight=False)
                _save(checkpoint, run, parts, step, seconds)
                totals.clear()
                saved_step, saved_s = step, seconds
    _save(checkpoint, run, parts, step, seconds)
    if cancelled:
        raise TrainingError(f"cancelled at step {step}; the checkpoint is kept")
    return {"steps": step, "minutes": round(seconds / 60, 1)}


def _descend(model: nn.Module, loss: Tensor, optimisers: list[torch.optim.Optimizer], factor: float) -> None:
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 10, foreach=True)
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = group.setdefault("peak_lr", group["lr"]) * factor
        optimiser.step()
    model.zero_grad()


def _save(path: Path, run: str, parts: list[Any], step: int, seconds: float) -> None:
    if ranks.rank():
        return
    state = {"version": _CHECKPOINT_VERSION, "run": run, "step": step, "seconds": seconds}
    buffer = io.BytesIO()
    torch.save({**state, "parts": [part.state_dict() for part in parts]}, buffer)
    write_atomic(path, buffer.getvalue())


def _resume(path: Path, run: str, parts: list[Any]) -> tuple[int, float]:
    # The ranks on other machines may not see rank 0's folder.
    stored = ranks.from_first(path.read_bytes() if not ranks.rank() and path.exists() else None)
    if stored is None:
        return 0, 0.0
    way_out = "delete it to start again, or choose another --out"
    try:
        state = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
        if state["version"] != _CHECKPOINT_VERSION:
            raise TrainingError(f"{path} is from another version of microdet; {way_out}")
        if state["run"] != run:
            raise TrainingError(f"{path} is from a run with other data or settings; {way_out}")
        for part, saved in zip(parts, state["parts"], strict=True):
            part.load_state_dict(saved)
    except (RuntimeError, EOFError, KeyError, ValueError, pickle.UnpicklingError) as error:
        raise TrainingError(f"{path} is damaged or does not fit this model; {way_out}") from error
    log.info("Resuming at step %d", state["step"])
    return state["step"], state["seconds"]

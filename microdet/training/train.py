"""Trains a detector, and leaves a folder that is ready to serve."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn

from microdet.datasets.labels import Dataset
from microdet.datasets.reading import read_dataset
from microdet.detector.faster_rcnn import LENIENT_OBJECTNESS_LOGIT, FasterRcnn
from microdet.detector.settings import VARIANTS
from microdet.errors import TrainingError
from microdet.inference.manifest import NETWORK_FILE, DetectorManifest, model_folder, read_model
from microdet.training import ranks
from microdet.training.crops import Batches
from microdet.training.export import export_detector
from microdet.training.loop import CHECKPOINT_FILE, Budget, Watch, fit
from microdet.training.optimisers import best_device, make_optimisers
from microdet.training.plan import SIMULATOR, plan_run
from microdet.training.techniques import Techniques
from microdet.training.tempering import export_tempered, weights_of
from microdet.training.threshold import validate
from microdet.training.weights import load_detector
from microdet.workspace.problems import warn_of

IMAGENET = "imagenet:"

log = logging.getLogger(__name__)


@ranks.joined()
def train(
    dataset: str | Path | Dataset,
    out: Path,
    budget: Budget,
    start: str | None = None,
    settings: dict[str, Any] | None = None,
    forget: bool = False,
    watch: Watch | None = None,
    techniques: Techniques | None = None,
) -> None:
    """`start` is a model's name or folder, or `imagenet:` and a name. `settings` are fields of `Architecture`.

    With `forget`, the model has the data's classes alone. The same call resumes a run that was stopped.
    """
    if (out / NETWORK_FILE).exists() and not (out / CHECKPOINT_FILE).exists():
        raise TrainingError(
            f"{out} already holds a model; choose another --out, with --from {out} to train it further"
        )
    device = best_device()
    on_gpu = device.type == "cuda"
    start = start or ("resnet50" if on_gpu else "compact")
    source, data = ("workspace", dataset) if isinstance(dataset, Dataset) else (str(dataset), _read(dataset))
    before = None if start.startswith(IMAGENET) else read_model(model_folder(start), DetectorManifest)[0]
    # From ImageNet on a data set, the ablation found one crop size better than several.
    techniques = techniques or Techniques(random_sizes=bool(before or not data))
    plan = plan_run(data, before, forget, techniques.augmentation)
    names = [part.name for part in plan.classes]
    torch.manual_seed(techniques.seed)
    if start.startswith(IMAGENET):
        if (variant := VARIANTS.get(start.removeprefix(IMAGENET))) is None:
            raise TrainingError(
                f'"{start}" is unknown; use {" or ".join(IMAGENET + name for name in VARIANTS)}'
            )
        model = FasterRcnn(variant.changed(settings or {}), len(names), pretrained=True)
    else:
        model = load_detector(model_folder(start), names, settings)
    start_weights = weights_of(model) if plan.gentle else {}
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    crops = 16 if on_gpu else 4 if model.settings.large else 8
    batches = Batches(plan.sources, crops * 192**2, torch.get_num_threads() - 1 if on_gpu else 0, techniques)
    if not ranks.rank():
        out.mkdir(parents=True, exist_ok=True)
    run = repr((source, start, names, model.settings))
    if before and data:
        # After minutes, the RPN is less sure of what is new to it, and the head must catch up on the classes.
        model.min_objectness_logit, model.head.kind_weight = LENIENT_OBJECTNESS_LOGIT, 2 * (len(names) > 1)
    optimisers = make_optimisers(_rates(model, plan.gentle))
    used = fit(
        model, model.losses, optimisers, batches.starting_at, budget, out, run, watch, techniques.rate_factor
    )
    if ranks.rank():
        return
    manifest = DetectorManifest(
        name=out.resolve().name,
        classes=plan.classes,
        architecture=model.settings.model_dump(),
        preprocessing=plan.preprocessing,
        training={"data": Path(source).name, "from": Path(start).name, **used},
    )

    def export() -> float | None:
        export_detector(model, out, manifest, batches.examples(64))
        return validate(out, plan.validation, plan.gentle) if data else None

    if before and plan.gentle:
        known = {part.name.casefold() for part in before.classes}
        export_tempered(model, start_weights, [name.casefold() not in known for name in names], out, export)
    else:
        export()
    (out / CHECKPOINT_FILE).unlink()
    log.info("The model is in %s", out)


def _read(dataset: str | Path) -> Dataset | None:
    if dataset == SIMULATOR:
        return None
    data = read_dataset(dataset)
    warn_of(data.problems)
    return data


def _rates(model: FasterRcnn, gentle: bool) -> Iterator[tuple[nn.Parameter, float, bool]]:
    """Freezes what is dear to train and gains little, and gives the rest as rows for `make_optimisers`."""
    backbone, large = model.pyramid.backbone, model.settings.large
    if large:
        backbone.stem.requires_grad_(False)
        backbone.stages[0].requires_grad_(False)
    normalised = any(isinstance(module, nn.BatchNorm2d) for module in backbone.modules())
    for name, weights in model.named_parameters():
        # On a CPU, the gradient of depthwise filters takes a third of a step.
        if weights.ndim == 4 and weights.shape[1] == 1:
            weights.requires_grad_(False)
        if not weights.requires_grad:
            continue
        share = (0.35 if name.startswith("pyramid") else 0.6) if gentle else 1
        if normalised or (gentle and name.startswith("head.classes")):  # A new class starts from nothing.
            yield weights, 2e-3, True
        elif name.startswith("pyramid.backbone"):
            # Folding the batch norms leaves each layer at a scale of its own, so the rate follows that scale.
            yield weights, share * 0.004 * weights.detach().square().mean().sqrt().item(), not large
        else:
            yield weights, share * 7e-4, True

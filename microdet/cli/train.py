"""`microdet train`, `train-gauge` and `eval`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from microdet.training.loop import Budget

_DEFAULT_MINUTES = 20

DatasetArgument = Annotated[str, typer.Argument(help="A data set, or 'sim' for the simulator.")]
Out = Annotated[Path, typer.Option(help="Folder for the model. The same command resumes a stopped run.")]
Minutes = Annotated[
    float | None, typer.Option(min=0.01, help=f"Time to learn for; {_DEFAULT_MINUTES} by default.")
]
Steps = Annotated[int | None, typer.Option(min=1, help="Steps to learn for, in place of a time.")]
Forget = Annotated[
    bool, typer.Option("--forget", help="Learn the data's classes alone, and drop those of the simulator.")
]


def _require_extra() -> None:
    from microdet.workspace.jobs import require_training_extra

    require_training_extra()


def _budget(minutes: float | None, steps: int | None) -> "Budget":
    _require_extra()
    from microdet.training.loop import Budget

    return Budget.of(minutes, steps, _DEFAULT_MINUTES)


def train(
    dataset: DatasetArgument,
    out: Out,
    start: Annotated[
        str | None,
        typer.Option("--from", help="A model's name or folder, imagenet:compact or imagenet:resnet50."),
    ] = None,
    minutes: Minutes = None,
    steps: Steps = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A model setting, such as neck=fpn."),
    ] = None,
    forget: Forget = False,
) -> None:
    """Train a model, and leave it in a folder that is ready to serve."""
    budget = _budget(minutes, steps)
    from microdet.training.train import train

    train(
        dataset, out, budget, start, dict(setting.partition("=")[::2] for setting in settings or []), forget
    )


def train_gauge(out: Out, minutes: Minutes = None, steps: Steps = None) -> None:
    """Remake the network that measures parts. Retraining a detector does not need this."""
    budget = _budget(minutes, steps)
    from microdet.training.gauge import train_gauge

    train_gauge(out, budget)


def evaluate(
    dataset: DatasetArgument,
    model: Annotated[str | None, typer.Option(help="A shipped model's name, or a folder.")] = None,
    split: Annotated[
        str | None, typer.Option(help="train, val or test; the last of these that exists by default.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a model's boxes on a data set, by COCO's average precision."""
    _require_extra()
    import rich
    from rich.table import Table
    from rich.text import Text

    from microdet.training.evaluate import evaluate

    scores = evaluate(dataset, model, split)
    if as_json:
        typer.echo(json.dumps(scores))
        return
    table = Table("class", "labels", "AP50", "AP", title=f"{scores['images']} images of {scores['split']}")
    for name, row in [*scores["classes"].items(), ("all", scores)]:
        figures = ("-" if row[key] is None else f"{row[key]:.3f}" for key in ("ap50", "ap"))
        table.add_row(Text(name), str(row["labels"]), *figures)
    rich.print(table)

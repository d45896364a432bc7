"""`microdet retrain` and `microdet workspace`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer, echo

from microdet.cli.train import Forget, Steps
from microdet.errors import ConfigError, explain

if TYPE_CHECKING:
    from microdet.workspace.folder import Workspace

app = Typer(help="Look after the captures and models in a workspace.", no_args_is_help=True)

Root = Annotated[Path, Argument(metavar="WORKSPACE", help="The folder given to serve --workspace.")]


def _open(root: Path, create: bool = False) -> "Workspace":
    from microdet.workspace.folder import Workspace

    return Workspace(root, create)


def _give_way() -> None:
    """Before any library starts threads, which take their priority from this one."""
    if sys.platform == "win32":
        import ctypes

        this_process, below_normal = ctypes.c_void_p(-1), 0x4000
        ctypes.windll.kernel32.SetPriorityClass(this_process, below_normal)
    else:
        os.nice(10)


def retrain(
    root: Root,
    minutes: Annotated[float | None, Option(help="Time to learn for; 10 by default.")] = None,
    steps: Steps = None,
    forget: Forget = False,
    promote: Annotated[bool, Option("--promote", help="Put the model in service if it is no worse.")] = False,
    resume: Annotated[bool, Option("--resume", help="Go on with the stopped job, as it was set.")] = False,
) -> None:
    """Retrain the serving model on the reviewed captures, and compare the two.

    The same command resumes a job that was interrupted.
    """
    _give_way()
    from pydantic import ValidationError

    from microdet.training.retrain import retrain
    from microdet.workspace.jobs import Recipe, require_training_extra

    require_training_extra()
    try:
        recipe = Recipe(minutes=minutes, steps=steps, forget=forget, promote=promote)
    except ValidationError as error:
        raise ConfigError(explain(error)) from error
    if resume and recipe != Recipe():
        raise ConfigError("--resume keeps the job's own settings; give no other option with it")
    retrain(root, None if resume else recipe)


@app.command()
def status(root: Root) -> None:
    """Print the captures, the serving model and the latest job, as JSON."""
    from pydantic_core import to_json

    workspace = _open(root)
    latest = [
        workspace.jobs.get(number).model_dump(exclude={"curve"}) for number in workspace.jobs.numbers()[:1]
    ]
    state = {"serving": workspace.promotions.serving(), "job": latest[0] if latest else None}
    echo(to_json(dict(workspace.captures.totals()) | state, indent=2))


@app.command()
def export(
    root: Root,
    out: Annotated[Path, Option(help="A new folder.")],
    kind: Annotated[Literal["cvat", "label-studio", "coco"], Option("--format")] = "cvat",
    reviewed_too: Annotated[bool, Option("--all", help="Send a tool the reviewed captures too.")] = False,
) -> None:
    """Write the captures that await review for CVAT or Label Studio, or the reviewed ones as COCO."""
    from microdet.workspace.exchange import export

    echo(f"{export(_open(root).captures, out, kind, reviewed_too)} images are in {out}", err=True)


@app.command("import")
def import_labels(
    root: Root,
    labels: Annotated[Path, Argument(help="A tool's label file for exported captures, or a data set.")],
) -> None:
    """Read labels back, or add a data set with its images. All of it counts as reviewed."""
    from microdet.workspace.exchange import import_labels

    echo(f"{import_labels(_open(root, create=True).captures, labels)} images are reviewed", err=True)


@app.command()
def cancel(root: Root) -> None:
    """Stop the running job after its present step."""
    jobs = _open(root).jobs
    jobs.cancel(max(jobs.numbers(), default=1))


@app.command()
def promote(root: Root, job: Annotated[int | None, Option(help="The latest by default.")] = None) -> None:
    """Put a job's model in service, if it is no worse. A running service follows at once."""
    workspace = _open(root)
    serving = workspace.promotions.promote(job or max(workspace.jobs.numbers(), default=1))
    echo(f"{serving.model} is in service", err=True)


@app.command()
def rollback(root: Root) -> None:
    """Return to the model from before the last promotion."""
    echo(f"{_open(root).promotions.roll_back().model} is in service", err=True)

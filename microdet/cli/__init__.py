"""The `microdet` command. Each command imports its work when it runs, so that `--help` is quick."""

import logging
import sys

import typer

from microdet.cli import calibrate, cameras, dataset, detect, doctor, serve, train, workspace
from microdet.errors import MicrodetError

app = typer.Typer(
    help="Find loose chip parts under a microscope and give their poses in microns.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Boxes and colours would double the time that `--help` takes.
)
app.command()(serve.serve)
app.command()(detect.detect)
app.command()(calibrate.calibrate)
app.add_typer(calibrate.calibration_app, name="calibration")
app.command()(cameras.cameras)
app.command()(doctor.doctor)
app.add_typer(dataset.app, name="dataset")
app.command()(train.train)
app.command("eval")(train.evaluate)
app.command()(train.train_gauge)
app.command()(workspace.retrain)
app.add_typer(workspace.app, name="workspace")


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    logging.basicConfig(format="%(message)s")
    logging.getLogger("microdet").setLevel(logging.INFO)
    try:
        app()
    except (MicrodetError, OSError) as error:
        sys.exit(f"error: {error}")

"""`microdet calibrate` and the `microdet calibration` group."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from microdet.errors import CalibrationError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from microdet.calibration.fit import Residuals
    from microdet.sensor import Sensor

log = logging.getLogger(__name__)
calibration_app = typer.Typer(help="Check, extend and show a calibration.", no_args_is_help=True)

# Spelled out here so that `--help` imports nothing; mypy keeps them the same as the calibration's own.
Target = Annotated[Literal["micrometer", "dots", "checkerboard", "charuco"], Option(help="What is shown")]
Mount = Literal["fixed", "moving_stage", "moving_camera"]
Pitch = Annotated[float, Option(help="From one line or dot to the next, or the side of a square")]
File = Annotated[Path, Option("--calibration", help="The calibration file")]
Zoom = Annotated[str, Option(help="The zoom level's name, such as 2x")]
AnyZoom = Annotated[str | None, Option(help="The zoom level; not needed if there is only one")]
Json = Annotated[bool, Option("--json", help="Print JSON")]
Draw = Annotated[Path | None, Option(help="Write a picture of the residuals to this PNG file")]
Xy = tuple[float, float]


def calibrate(
    images: Annotated[list[Path], Argument(help="Pictures of the target at one zoom")],
    target: Target,
    pitch_um: Pitch,
    zoom: Zoom,
    file: File,
    draw: Draw = None,
    as_json: Json = False,
) -> None:
    """Calibrate one zoom level from pictures of a target."""
    from microdet.calibration.levels import calibrate_level, require_few_pictures
    from microdet.calibration.store import load_if_present, save_calibration
    from microdet.images import read_image

    require_few_pictures(len(images))
    pictures = map(read_image, images)
    done = calibrate_level(load_if_present(file), zoom, _sensor(images[0]), pictures, target, pitch_um)
    _draw(draw, done.residuals, done.calibration.sensor, [file, *images])
    save_calibration(file, done.calibration)
    _warn_dropped(done.report.dropped)
    _print(done.report, as_json)


@calibration_app.command()
def scale(
    um_per_px: Annotated[float, Option(help="The known scale")],
    zoom: Zoom,
    file: File,
    size: Annotated[
        tuple[int, int] | None, Option(metavar="W H", help="The pictures' size; needed for a new file")
    ] = None,
    as_json: Json = False,
) -> None:
    """Set one zoom level from a scale that you know."""
    from microdet.calibration.levels import set_scale
    from microdet.calibration.store import load_if_present, save_calibration
    from microdet.sensor import Sensor

    old = load_if_present(file)
    if size and min(size) > 0:
        sensor = Sensor(size_wh=size)
    elif old and not size:
        sensor = old.sensor
    else:
        raise CalibrationError("give the pictures' width and height in pixels, such as --size 1280 1024")
    done = set_scale(old, zoom, sensor, um_per_px)
    save_calibration(file, done.calibration)
    _warn_dropped(done.report.dropped)
    _print(done.report, as_json)


@calibration_app.command()
def check(
    image: Annotated[Path, Argument(help="A new picture of a target")],
    target: Target,
    pitch_um: Pitch,
    file: File,
    zoom: AnyZoom = None,
    draw: Draw = None,
    as_json: Json = False,
) -> None:
    """Verify a zoom level against a new picture. Exits with 1 if it no longer holds."""
    from microdet.calibration.check import check as verify
    from microdet.calibration.store import load_calibration
    from microdet.images import read_image

    sensor = _sensor(image)
    report, residuals = verify(load_calibration(file), zoom, sensor, read_image(image), target, pitch_um)
    _draw(draw, residuals, sensor, [file, image])
    _print(report, as_json)
    if not report.ok:
        raise CalibrationError(
            f"the calibration does not hold: lengths are off by {report.scale_error:+.2%}, and shapes by "
            f"{report.residual_px:.2f} px with {report.outliers} outliers. Check the zoom, or recalibrate"
        )


@calibration_app.command()
def hand_eye(
    pairs: Annotated[Path, Argument(help="CSV with the columns x_px, y_px, x_um, y_um")],
    file: File,
    zoom: AnyZoom = None,
    mount: Annotated[Mount | None, Option(help="What moves; by default as before, or else fixed")] = None,
    landmark_um: Annotated[
        Xy | None, Option(metavar="X Y", help="With a moving mount: where the thing seen is")
    ] = None,
    as_json: Json = False,
) -> None:
    """Fit the image to the manipulator from point pairs."""
    from microdet.calibration.hand_eye import fit_hand_eye
    from microdet.calibration.pairs import parse_pairs
    from microdet.calibration.store import load_calibration, read_text, save_calibration

    old = load_calibration(file)
    points_px, positions_um = parse_pairs(read_text(pairs), str(pairs))
    new, report = fit_hand_eye(old, zoom, old.sensor, points_px, positions_um, mount, landmark_um)
    save_calibration(file, new)
    _print(report, as_json)


@calibration_app.command()
def offset(
    px: Annotated[Xy, Option(metavar="X Y", help="Where something is seen")],
    um: Annotated[Xy, Option(metavar="X Y", help="Where it is for the manipulator")],
    file: File,
    zoom: AnyZoom = None,
    stage_um: Annotated[
        Xy | None, Option(metavar="X Y", help="The moving stage's or camera's position")
    ] = None,
    force: Annotated[bool, Option("--force", help="Accept a shift of any size")] = False,
) -> None:
    """Correct the offset from one point, after drift or a change of tool."""
    from microdet.calibration.hand_eye import correct_offset
    from microdet.calibration.store import load_calibration, save_calibration

    old = load_calibration(file)
    new, (x, y) = correct_offset(old, zoom, old.sensor, px, um, stage_um, force)
    save_calibration(file, new)
    typer.echo(f"all positions move by ({x:+.2f}, {y:+.2f}) um")


@calibration_app.command()
def align(
    zoom: Zoom,
    to: Annotated[str, Option(help="The level to align it to")],
    file: File,
    images: Annotated[
        list[Path] | None, Argument(help="One unmoved scene, first at --zoom and then at --to")
    ] = None,
    px: Annotated[Xy | None, Option(metavar="X Y", help="Without pictures: a point at --zoom")] = None,
    to_px: Annotated[Xy | None, Option(metavar="X Y", help="The same point at --to")] = None,
    as_json: Json = False,
) -> None:
    """Measure the centre shift between two zoom levels."""
    from microdet.calibration.align import align_by_pictures, align_by_points
    from microdet.calibration.store import load_calibration, save_calibration
    from microdet.images import read_image

    old = load_calibration(file)
    if images and len(images) == 2 and not (px or to_px):
        first, second = map(read_image, images)
        new, report = align_by_pictures(old, zoom, _sensor(images[0]), first, to, second)
    elif px and to_px and not images:
        new, report = align_by_points(old, zoom, old.sensor, px, to, to_px)
    else:
        raise CalibrationError("give either two pictures, or --px and --to-px")
    save_calibration(file, new)
    _print(report, as_json)


@calibration_app.command()
def show(file: File, as_json: Json = False) -> None:
    """Show the levels, the hand-eye calibration and the earlier versions."""
    from microdet.calibration.store import earlier_versions, history_folder, load_calibration

    calibration = load_calibration(file)
    if as_json:
        typer.echo(calibration.model_dump_json())
        return
    typer.echo(f"sensor: {calibration.sensor.model_dump_json(exclude_none=True)}")
    for name, level in calibration.levels.items():
        source = f"{level.target}, residual {level.residual_px or 0:.3f} px" if level.target else "typed in"
        centre = (
            "centre at ({:.2f}, {:.2f}) um".format(*level.centre_um) if level.centre_um else "not aligned"
        )
        typer.echo(f"zoom {name}: {level.lens.um_per_px:.6g} um/px ({source}), {centre}")
    if fit := calibration.hand_eye:
        typer.echo(
            f"hand-eye: {fit.mount}, at {fit.zoom}, {fit.points} points, residual {fit.residual_um:.3f} um"
        )
    elif calibration.hand_eye_dropped:
        typer.echo("hand-eye: dropped with a changed scale, so there are no results until it is made again")
    else:
        typer.echo("hand-eye: none, so microns count from the image's centre")
    if earlier := earlier_versions(file):
        typer.echo(f"earlier versions: {len(earlier)}, in {history_folder(file)}")


@calibration_app.command("target")
def printable(
    target: Target,
    pitch_um: Pitch,
    steps: Annotated[int, Option(help="Dots or squares each way, or divisions")] = 40,
) -> None:
    """Write a target to print, as SVG, to standard output."""
    from microdet.calibration.printable import target_svg

    typer.echo(target_svg(target, pitch_um, steps), nl=False)


def _sensor(image: Path) -> "Sensor":
    from microdet.images import read_size_wh
    from microdet.sensor import Sensor

    return Sensor(size_wh=read_size_wh(image))


def _draw(path: Path | None, residuals: "Residuals | None", sensor: "Sensor", inputs: list[Path]) -> None:
    from microdet.calibration.picture import draw_residuals
    from microdet.files import write_atomic
    from microdet.images import encode_image

    if path and residuals:
        if path.suffix.lower() != ".png" or path.resolve() in map(Path.resolve, inputs):
            raise CalibrationError(f"--draw needs a .png file that is none of the inputs, not {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, encode_image(draw_residuals(residuals, sensor.size_wh)))


def _warn_dropped(dropped: list[str]) -> None:
    if dropped:
        log.warning("the scale has changed, so this level's %s must be measured again", " and ".join(dropped))


def _print(report: "BaseModel", as_json: bool) -> None:
    if as_json:
        typer.echo(report.model_dump_json())
        return
    for name, value in report:
        if value not in (None, []):
            typer.echo(f"{name}: {value:.6g}" if isinstance(value, float) else f"{name}: {value}")

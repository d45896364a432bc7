"""`microdet detect`."""

import csv
import os
import sys
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Literal

import typer

from microdet.errors import CalibrationError, ConfigError, ImageError


def detect(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="PNG, JPEG, TIFF or BMP files.")],
    model: Annotated[
        str | None, typer.Option(help="compact, resnet50 or a folder. By default resnet50 on a GPU.")
    ] = None,
    calibration: Annotated[Path | None, typer.Option(help="A calibration file, for microns.")] = None,
    zoom: Annotated[
        str | None, typer.Option(help="The calibrated zoom that the images were taken at.")
    ] = None,
    um_per_px: Annotated[float | None, typer.Option(help="A known scale, in place of a calibration.")] = None,
    stage_um: Annotated[
        tuple[float, float] | None, typer.Option(metavar="X Y", help="Where a moving stage or camera stood.")
    ] = None,
    draw: Annotated[Path | None, typer.Option(help="A folder for pictures of the results.")] = None,
    table: Annotated[
        Path | None, typer.Option("--csv", help="A file for a table with one row for each part.")
    ] = None,
    clearance_um: Annotated[
        float | None, typer.Option(help="The room that the gripper needs; 100 by default.")
    ] = None,
    package: Annotated[
        list[str] | None, typer.Option(help="A package in use, such as 0402. Other sizes are flagged.")
    ] = None,
    device: Literal["auto", "cpu", "cuda", "tensorrt"] = "auto",
) -> None:
    """Find and measure the parts in images. Prints one JSON result a line, or tables on a terminal."""
    import rich
    from pydantic import ValidationError

    from microdet.errors import explain
    from microdet.images import SUFFIXES, encode_image, read_image
    from microdet.pipeline.drawing import draw_result
    from microdet.pipeline.parts import PickRules
    from microdet.pipeline.stills import Detector
    from microdet.pipeline.tables import CSV_COLUMNS, csv_rows, terminal_table
    from microdet.result import Result

    try:
        rules = PickRules(
            packages=tuple(package or ()), **({} if clearance_um is None else {"clearance_um": clearance_um})
        )
    except ValidationError as error:
        raise ConfigError(explain(error)) from error
    taken, failed = {Path(name).resolve() for name in images}, False
    if table and (table.suffix.lower() in SUFFIXES or table.resolve() in taken):
        raise ConfigError(f"--csv {table} would overwrite an image; give it a file name such as parts.csv")
    if table and calibration and table.resolve() == calibration.resolve():
        raise ConfigError(f"--csv {table} would overwrite the calibration")
    if (package or clearance_um is not None) and not calibration and um_per_px is None:
        raise ConfigError("--package and --clearance-um need a scale: add --calibration or --um-per-px")
    detector = Detector(
        model, calibration=calibration, zoom=zoom, um_per_px=um_per_px, rules=rules, device=device
    )
    with ExitStack() as files:
        if draw:
            draw.mkdir(parents=True, exist_ok=True)
        if table:
            writer = csv.writer(files.enter_context(table.open("w", newline="", encoding="utf-8-sig")))
            writer.writerow(CSV_COLUMNS)
        for name in images:
            source = _printable(name)
            try:
                rgb = read_image(Path(name))
                result = detector(rgb, source, stage_um)
            except (ImageError, CalibrationError) as error:
                cause, failed = (
                    _printable(str(error) if isinstance(error, ImageError) else f"{name}: {error}"),
                    True,
                )
                typer.echo(f"error: {cause}", err=True)
                result = Result(
                    status="error", source=source, model=detector.network.manifest.name, error=cause
                )
            if not sys.stdout.isatty():
                typer.echo(result.model_dump_json().encode())
            elif result.status == "ok":
                rich.print(terminal_table(result), "")
            if table:
                writer.writerows(csv_rows(result))
            if draw and result.status == "ok":
                _free_path(draw, Path(name).stem, taken).write_bytes(encode_image(draw_result(rgb, result)))
    raise typer.Exit(int(failed))


def _printable(text: str) -> str:
    """A file name may hold bytes that are not UTF-8, which JSON cannot carry."""
    return os.fsencode(text).decode(errors="backslashreplace")


def _free_path(folder: Path, stem: str, taken: set[Path]) -> Path:
    """A picture replaces only an earlier run's: never an input, nor the picture of an input with the same name."""
    stem = os.fsdecode(os.fsencode(stem)[:200].decode(errors="ignore").encode())
    endings = chain([""], (f"-{number}" for number in count(2)))
    path = next(
        path for ending in endings if (path := (folder / f"{stem}{ending}.parts.png").resolve()) not in taken
    )
    taken.add(path)
    return path

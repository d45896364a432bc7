"""Calibrating one zoom level. Nothing here changes its arguments or touches a file."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from microdet.calibration.fit import Residuals, fit_lens
from microdet.calibration.lens import Lens, field_grid_px
from microdet.calibration.mapping import checked_scale
from microdet.calibration.model import Calibration, Level, Target
from microdet.calibration.region import to_calibrated
from microdet.calibration.targets import find_marks
from microdet.calibration.targets.marks import Marks
from microdet.errors import CalibrationError
from microdet.geometry import transform
from microdet.images import Rgb
from microdet.sensor import Sensor

MAX_PICTURES = 50
MAX_ZOOM_NAME = 64
_UNCHANGED_PX = 0.5


class LevelReport(BaseModel):
    zoom: str
    um_per_px: float = Field(description="At the centre of the field")
    residual_px: float | None = Field(None, description="RMS on marks that were left out of the fit")
    scatter_px: float | None = Field(None, description="The part of it that is noise of single marks")
    sigma_px: float | None = Field(None, description="The largest standard uncertainty in the field")
    points: int = 0
    outliers: int = 0
    model: str = "scale"
    dropped: list[str] = Field([], description="What rested on the level's earlier scale, and must be redone")


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    report: LevelReport
    residuals: Residuals | None


def checked_pitch(pitch_um: float) -> float:
    if not 1e-3 <= pitch_um <= 1e6:
        raise CalibrationError(
            f"the pitch must be a positive number of microns, up to a metre, got {pitch_um}"
        )
    return pitch_um


def require_few_pictures(count: int) -> None:
    if count > MAX_PICTURES:
        raise CalibrationError(f"more than {MAX_PICTURES} pictures; a few are enough")


def calibrate_level(
    calibration: Calibration | None,
    zoom: str,
    sensor: Sensor,
    pictures: Iterable[Rgb],
    target: Target,
    pitch_um: float,
) -> Calibrated:
    """Adds or replaces a level from pictures of a target, which may move and turn between them."""
    checked_pitch(pitch_um)
    calibration, zoom, home = _destination(calibration, zoom, sensor)
    region = to_calibrated(sensor, home)
    found = []
    for number, rgb in enumerate(pictures, 1):
        require_few_pictures(number)
        require_size(rgb, sensor)
        try:
            marks = find_marks(rgb, target)
        except CalibrationError as error:
            raise CalibrationError(f"picture {number}: {error}") from error
        found.append(Marks(transform(marks.points_px, region), marks.steps))
    if not found:
        raise CalibrationError("no picture of the target was given")
    fit = fit_lens(found, pitch_um, home.size_wh)
    residuals = fit.residuals
    level = Level(
        lens=fit.lens,
        target=target,
        pitch_um=pitch_um,
        points=int(residuals.used.sum()),
        residual_px=residuals.rms_px,
    )
    calibration, dropped = _with_level(calibration, zoom, level, home)
    report = LevelReport(
        zoom=zoom,
        um_per_px=calibration.image_mapping(zoom, sensor).um_per_px,
        residual_px=residuals.rms_px,
        scatter_px=residuals.scatter_px,
        sigma_px=np.max(fit.lens.sigma_px),
        points=level.points,
        outliers=int(np.sum(~residuals.used)),
        model=fit.model,
        dropped=dropped,
    )
    return Calibrated(calibration, report, residuals)


def set_scale(calibration: Calibration | None, zoom: str, sensor: Sensor, um_per_px: float) -> Calibrated:
    """Adds or replaces a level with a known scale for the pixels of `sensor`."""
    checked_scale(um_per_px)
    calibration, zoom, home = _destination(calibration, zoom, sensor)
    ratio_x, ratio_y = to_calibrated(sensor, home).diagonal()
    stretch = (ratio_y / ratio_x) ** 0.5
    lens = Lens(
        um_per_px=um_per_px / (ratio_x * ratio_y) ** 0.5, terms=[(1, 0, stretch, 0), (0, 1, 0, 1 / stretch)]
    )
    calibration, dropped = _with_level(calibration, zoom, Level(lens=lens), home)
    return Calibrated(calibration, LevelReport(zoom=zoom, um_per_px=um_per_px, dropped=dropped), None)


def require_size(rgb: Rgb, sensor: Sensor) -> None:
    if (size_wh := rgb.shape[1::-1]) != sensor.size_wh:
        raise CalibrationError(f"all pictures must have the size {sensor.size_wh}, but one has {size_wh}")


def _destination(
    calibration: Calibration | None, zoom: str, sensor: Sensor
) -> tuple[Calibration | None, str, Sensor]:
    """What is kept, the level's name in it, and the sensor geometry in which the level is stored."""
    if not (zoom.strip() and zoom.isprintable() and len(zoom) <= MAX_ZOOM_NAME):
        raise CalibrationError(f'a zoom is named by 1 to {MAX_ZOOM_NAME} printable characters, such as "2x"')
    if calibration is None:
        return None, zoom, sensor
    zoom = calibration.find_level(zoom) or zoom
    if list(calibration.levels) == [zoom] and not (calibration.hand_eye or calibration.hand_eye_dropped):
        return None, zoom, sensor  # Nothing else rests on the earlier geometry.
    return calibration, zoom, calibration.tied_to(sensor).sensor


def _with_level(
    calibration: Calibration | None, zoom: str, level: Level, sensor: Sensor
) -> tuple[Calibration, list[str]]:
    if calibration is None:
        return Calibration(sensor=sensor, levels={zoom: level}), []
    hand_eye, dropped = calibration.hand_eye, []
    if old := calibration.levels.get(zoom):
        grid, size_wh = field_grid_px(sensor.size_wh), sensor.size_wh
        change_um = np.linalg.norm(level.lens.to_um(grid, size_wh) - old.lens.to_um(grid, size_wh), axis=-1)
        if np.sqrt(np.mean(change_um**2)) <= _UNCHANGED_PX * old.lens.um_per_px:
            level = level.model_copy(
                update={"centre_um": old.centre_um, "centre_sigma_um": old.centre_sigma_um}
            )
        else:
            if old.centre_um is not None:
                dropped.append("centre shift")
            if hand_eye and hand_eye.zoom == zoom:
                hand_eye = None
                dropped.append("hand-eye")
    levels, lost = calibration.levels | {zoom: level}, calibration.hand_eye_dropped or "hand-eye" in dropped
    return Calibration(sensor=sensor, levels=levels, hand_eye=hand_eye, hand_eye_dropped=lost), dropped

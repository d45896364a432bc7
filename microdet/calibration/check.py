"""Verifies a calibration against a new picture of a target."""

import numpy as np
from pydantic import BaseModel, Field

from microdet.calibration.fit import MAX_OUTLIER_SHARE, Residuals, Sightings, solve
from microdet.calibration.lens import normalise
from microdet.calibration.levels import checked_pitch, require_size
from microdet.calibration.model import Calibration, Target
from microdet.calibration.targets import find_marks
from microdet.images import Rgb
from microdet.sensor import Sensor

MAX_SCALE_ERROR = 0.002
MIN_LIMIT_PX = 0.5


class CheckReport(BaseModel):
    ok: bool
    scale_error: float = Field(description="0.01 means that the calibration gives lengths 1% too long")
    residual_px: float = Field(description="RMS error of shape: what is left once the scale is put right")
    limit_px: float
    points: int
    outliers: int


def check(
    calibration: Calibration, zoom: str | None, sensor: Sensor, rgb: Rgb, target: Target, pitch_um: float
) -> tuple[CheckReport, Residuals]:
    """Only the target's pose and one factor of scale are fitted."""
    checked_pitch(pitch_um)
    require_size(rgb, sensor)
    mapping = calibration.image_mapping(zoom, sensor)
    seen = Sightings.of([find_marks(rgb, target)])
    fields = mapping.to_um(seen.points_px)[..., None] / pitch_um
    used = np.ones(len(fields), bool)
    for _ in range(3):
        solution = solve(seen, fields, normalise(seen.points_px, sensor.size_wh), used, np.zeros(2), False)
        px_per_pitch = pitch_um / solution.weights[0] / mapping.um_per_px
        residuals = Residuals(seen, solution.errors * px_per_pitch, used)
        used = residuals.inliers()
    scale_error, outliers = float(1 / solution.weights[0] - 1), ~residuals.used
    at_calibration_px = max(calibration.levels[name].residual_px or 0 for name in calibration.shares(zoom))
    limit_px = max(MIN_LIMIT_PX, 2 * at_calibration_px)
    ok = abs(scale_error) <= MAX_SCALE_ERROR and residuals.rms_px <= limit_px
    report = CheckReport(
        ok=ok and bool(outliers.mean() <= MAX_OUTLIER_SHARE),
        scale_error=scale_error,
        residual_px=residuals.rms_px,
        limit_px=limit_px,
        points=int(residuals.used.sum()),
        outliers=int(outliers.sum()),
    )
    return report, residuals

"""Carries pixels from one binning and region of a sensor to another, exactly or not at all."""

import numpy as np

from microdet.errors import CalibrationError
from microdet.geometry import Floats
from microdet.sensor import Sensor

_AFRESH = "(in a new file; on a service, Start afresh or DELETE /v1/calibration)"


def differences(sensor: Sensor, calibrated: Sensor) -> dict[str, str]:
    """The fields that both know and disagree on, each with a description."""
    known, was = sensor.model_dump(exclude_none=True), calibrated.model_dump(exclude_none=True)
    return {
        name: f"{name} is {value}, calibrated at {was[name]}"
        for name, value in known.items()
        if was.get(name, value) != value
    }


def to_calibrated(sensor: Sensor, calibrated: Sensor) -> Floats:
    """The 2x3 matrix from the pixels of `sensor` to those of `calibrated`."""
    if not (changed := differences(sensor, calibrated)):
        return np.eye(2, 3)
    if "camera" in changed:
        raise CalibrationError(
            f'the calibration is for camera "{calibrated.camera}", not "{sensor.camera}". '
            f"Give this camera a calibration of its own {_AFRESH}"
        )

    def refusal(reason: str) -> CalibrationError:
        changes = ", ".join(changed.values())
        return CalibrationError(f"{changes}: {reason}. Restore the settings, or calibrate afresh {_AFRESH}")

    # Makers differ in which pixels decimation keeps, and in whether a region is cut before or after a flip.
    if any(
        any(each.reverse_xy or ()) or each.decimation_xy not in (None, (1, 1))
        for each in (sensor, calibrated)
    ):
        raise refusal("a flipped or decimated picture cannot be converted exactly")
    if not (sensor.offset_xy and sensor.binning_xy and calibrated.offset_xy and calibrated.binning_xy):
        raise refusal("without both pictures' binning and region, the scale is unknown")
    ratio = np.divide(sensor.binning_xy, calibrated.binning_xy)
    corner = ratio * sensor.offset_xy - calibrated.offset_xy
    # The margin is for a binned pixel that only partly lies in the calibrated region.
    if (corner <= -ratio).any() or (corner + ratio * sensor.size_wh >= ratio + calibrated.size_wh).any():
        raise refusal("the region reaches outside the calibrated one")
    return np.column_stack([np.diag(ratio), corner])

"""The lines of a stage micrometer, at any angle."""

from collections.abc import Iterator

import cv2
import numpy as np
import scipy  # Loads its parts on first use, which spares the other targets a second.

from microdet.calibration.targets.marks import MIN_MARKS, Marks, blur, within
from microdet.geometry import Floats, from_opencv, to_opencv, transform, unit

_MIN_PITCH_PX = 3.5
_STRIPS = 3  # Each line is measured at this many places along it.


def find_lines(gray: Floats) -> Marks | None:
    for angle_deg in _directions(gray):
        # The spectrum gives the angle roughly; the lines' own lean puts it right.
        if (rough := _measure(gray, angle_deg)) and (fine := _measure(gray, angle_deg + rough[1])):
            return fine[0]
    return None


def _directions(gray: Floats) -> Iterator[float]:
    """Across the lines of the two strongest periodic patterns."""
    height, width = gray.shape
    shape = scipy.fft.next_fast_len(height, real=True), scipy.fft.next_fast_len(width, real=True)
    y, x = np.ix_(np.fft.fftfreq(shape[0]).astype(np.float32), np.fft.rfftfreq(shape[1]).astype(np.float32))
    # Transforms of slopes, not of grey levels, have no streaks from the frame's own edges.
    power = sum(abs(scipy.fft.rfft2(cv2.Sobel(gray, cv2.CV_32F, dx, 1 - dx), shape)) ** 2 for dx in (0, 1))
    power *= np.hypot(x * width, y * height) > MIN_MARKS / 2
    angles_deg = np.degrees(np.arctan2(y, x))
    for _ in range(2):
        best = float(angles_deg.flat[power.argmax()])
        yield best
        power *= np.abs(np.abs(angles_deg - best) - 90) < 80


def _measure(gray: Floats, angle_deg: float) -> tuple[Marks, float] | None:
    """The marks, and how much further the picture must turn for the lines to stand upright."""
    turn = unit([angle_deg, angle_deg + 90]).T
    size = np.ceil(np.abs(turn.T) @ gray.shape[::-1]).astype(int)
    to_picture = np.column_stack(
        [turn, to_opencv(np.divide(gray.shape[::-1], 2)) - turn @ to_opencv(size / 2)]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    upright = cv2.warpAffine(gray, to_picture, size.tolist(), flags=flags, borderValue=[float(gray.mean())])
    upright = np.asarray(upright, np.float32)
    top, bottom = _band(upright)
    # The ends of the lines are left out, since distortion bends the band.
    rows = np.arange(top + (bottom - top) // 6, bottom - (bottom - top) // 6)
    if len(rows) < 2 * _STRIPS:
        return None
    strips = np.array_split(rows, _STRIPS)
    profiles = np.array([upright[strip].mean(axis=0) for strip in strips])
    options = [(lines, sign) for sign in (-1, 1) if (lines := _even_lines(sign * profiles))]
    if not options:
        return None
    # The gaps between lines are evenly spaced too, but wider, and so less well placed.
    (columns, steps, pitch, _), sign = max(options, key=lambda option: len(option[0][0]) / option[0][3])
    if not _are_lines(sign * upright, top, bottom, columns, pitch):
        return None

    x = np.array([_centres(sign * profile, columns, pitch) for profile in profiles])
    y = np.broadcast_to([[strip.mean()] for strip in strips], x.shape)
    points = from_opencv(transform(np.stack([x, y], axis=-1), to_picture))
    whole = np.isfinite(x).all(axis=0) & within(gray, points, (pitch + len(strips[0])) / 2).all(axis=0)
    if whole.sum() < MIN_MARKS:
        return None
    lean_deg = -np.degrees(np.arctan(np.median((x[-1] - x[0])[whole]) / (y[-1, 0] - y[0, 0])))
    return Marks(points[:, whole].reshape(-1, 2), np.tile(steps[whole], _STRIPS)[:, None]), float(lean_deg)


def _band(upright: Floats) -> tuple[int, int]:
    """The rows that cross the most lines: those of the finest divisions."""
    slope = cv2.Sobel(cv2.blur(upright, (1, 5)), cv2.CV_32F, 1, 0)
    # Noise does not repeat a few rows further down, and a line does.
    energy = np.einsum("ij,ij->i", slope[:-6], slope[6:])
    runs = scipy.ndimage.label(energy > 0.6 * scipy.ndimage.median_filter(energy, 7).max())[0]
    rows = np.flatnonzero(runs == np.bincount(runs, energy * (runs > 0)).argmax())
    return rows[0] + 3, rows[-1] + 4


def _even_lines(profiles: Floats) -> tuple[np.ndarray, np.ndarray, float, float] | None:
    """The longest evenly spaced run of bright lines: their columns and steps, the pitch, and their width."""
    profile = scipy.ndimage.gaussian_filter1d(profiles.mean(axis=0), 0.7)
    noise = np.median(np.abs(scipy.ndimage.gaussian_filter1d(np.diff(profiles[0] - profiles[-1]), 0.7)))
    columns, found = scipy.signal.find_peaks(profile, prominence=max(3 * noise, 2), width=0)
    if len(columns) < MIN_MARKS:
        return None
    # The bar is low, so that faint short lines count beside bold long ones.
    clear = found["prominences"] > 0.15 * np.sort(found["prominences"])[-MIN_MARKS // 2]
    columns, widths = ((found["left_ips"] + found["right_ips"]) / 2)[clear], found["widths"][clear]
    pitch = float(np.median(np.diff(columns)))
    if pitch < _MIN_PITCH_PX:
        return None
    runs: list[list[tuple[int, int]]] = []
    for start in range(0, len(columns), len(columns) // 16 + 1):
        runs.append(_follow(columns, start, -pitch)[:0:-1] + _follow(columns, start, pitch))
    members, steps = np.array(max(runs, key=len)).T
    if len(members) < max(MIN_MARKS, 0.8 * np.ptp(steps), 0.5 * len(columns)):
        return None
    return columns[members], steps, pitch, float(np.median(widths[members]))


def _follow(columns: Floats, start: int, pitch: float) -> list[tuple[int, int]]:
    """(index, step) of each line from `start` on, past dirt and up to three hidden lines."""
    way = 1 if pitch > 0 else -1
    run = [(start, 0)]
    for index in range(start + way, len(columns) if way > 0 else -1, way):
        last, step = run[-1]
        gap = (columns[index] - columns[last]) / pitch
        if 1 <= round(gap) <= 4 and abs(gap - round(gap)) < 0.2:
            run.append((index, step + way * round(gap)))
            pitch *= 1 + 0.2 * (gap / round(gap) - 1)
    return run


def _are_lines(upright: Floats, top: int, bottom: int, columns: Floats, pitch: float) -> bool:
    """False for columns of dots or squares, and for long lines between which the short ones have merged."""
    first = max(top - round(pitch), 0)
    near = upright[first : bottom + round(pitch)]
    between = (columns[1:] + columns[:-1]) / 2
    lines, gaps = (np.median(near[:, at.round().astype(int)], axis=1) for at in (columns, between))
    contrast = (lines - gaps)[top - first : bottom - first]
    typical = np.median(contrast)
    if bottom - top < pitch or np.percentile(contrast, 15) < 0.5 * typical:
        return False
    around = upright[max(top - round(2 * pitch), 0) : bottom + round(2 * pitch), between.round().astype(int)]
    ground = np.median(around, axis=1)
    filled_rows = np.sum(ground > np.percentile(ground, 25) + 0.3 * typical)
    return bool(bottom - top > 4 * pitch or filled_rows < 0.5 * pitch)


def _centres(profile: Floats, columns: Floats, pitch: float) -> Floats:
    """Each line's centre of symmetry; NaN where there is none near its column."""
    smooth = blur(profile[None], pitch / 6)[0].astype(float)
    slope, places = np.gradient(smooth), np.arange(len(smooth))
    bend, centres = np.gradient(slope), columns
    for _ in range(6):
        move = -np.interp(centres, places, slope) / np.minimum(np.interp(centres, places, bend), -1e-9)
        centres = centres + np.clip(move, -pitch / 8, pitch / 8)
    return np.where(np.abs(move) < 0.05, centres, np.nan)

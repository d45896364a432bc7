"""Fits a lens to the marks of one or more pictures, each with the target in a pose of its own.

A microscope is nearly telecentric and sees one plane, so there is no focal length to find: the fit is a map
from plane to plane. Ever richer maps are tried, and the simplest that predicts left-out marks best is kept.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from microdet.calibration.lens import (
    MAX_DEGREE,
    SIGMA_NODES,
    Lens,
    field_grid_px,
    half_diagonal_px,
    monomials,
    normalise,
)
from microdet.calibration.targets.marks import MIN_MARKS, Marks
from microdet.errors import CalibrationError
from microdet.geometry import Floats, heading_deg, unit

MAX_OUTLIER_SHARE = 0.2
UNSEEN_SIGMA = 0.005
"""Assumed for distortion where there were no marks: pixels of error for each pixel from the nearest one."""

_FOLDS = 10
_MAX_MARKS = 12_000
_POWERS = np.array([(degree - j, j) for degree in range(1, MAX_DEGREE + 1) for j in range(degree + 1)])


def _shape(x: dict[tuple[int, int], int], y: dict[tuple[int, int], int]) -> Floats:
    """One way in which the field can deform: a factor for x and one for y to each row of _POWERS."""
    return np.array([[x.get((i, j), 0), y.get((i, j), 0)] for i, j in _POWERS], float)


def _radial(order: int) -> Floats:
    """u * |u| ** (2 * order)."""
    x = {(2 * (order - k) + 1, 2 * k): math.comb(order, k) for k in range(order + 1)}
    return _shape(x, {(j, i): factor for (i, j), factor in x.items()})


def _models() -> list[tuple[str, list[Floats], bool]]:
    """Name, shapes, and whether the tilt is fitted. Past that, the polynomial corrects the tilt found."""
    radial = [_radial(order) for order in range(MAX_DEGREE // 2 + 1)]
    linear = [radial[0], _shape({(1, 0): 1}, {(0, 1): -1}), _shape({(0, 1): 1}, {(1, 0): 1})]
    off_centre = [_shape({(2, 0): 1, (0, 2): 1}, {}), _shape({}, {(2, 0): 1, (0, 2): 1})]
    models = [
        ("scale", radial[:1], False),
        ("scale, radial", radial[:2], False),
        ("scale, skew", linear, False),
        ("scale, skew, tilt", linear, True),
        ("scale, skew, tilt, radial", linear + radial[1:2], True),
        ("scale, skew, tilt, radial of degree 5", linear + radial[1:3] + off_centre, True),
    ]
    for degree in range(3, MAX_DEGREE + 1, 2):
        free = [{(i, j): 1} for i, j in _POWERS if 2 <= i + j <= degree]
        shapes = [_shape(term, {}) for term in free] + [_shape({}, term) for term in free]
        higher = radial[degree // 2 + 1 : degree // 2 + 3]
        models.append((f"scale, skew, tilt, polynomial of degree {degree}", linear + shapes + higher, False))
    return models


@dataclass(frozen=True)
class Sightings:
    """The marks of all pictures."""

    points_px: Floats
    steps: np.ndarray
    picture: np.ndarray

    @classmethod
    def of(cls, pictures: Sequence[Marks]) -> "Sightings":
        points = np.concatenate([marks.points_px for marks in pictures])
        picture = np.repeat(np.arange(len(pictures)), [len(marks.steps) for marks in pictures])
        everything = cls(points, np.concatenate([marks.steps for marks in pictures]), picture)
        return everything.select(np.random.default_rng(0).permutation(len(points))[:_MAX_MARKS])

    def select(self, which: np.ndarray) -> "Sightings":
        return Sightings(self.points_px[which], self.steps[which], self.picture[which])


@dataclass(frozen=True)
class Solution:
    weights: Floats
    """Of the shapes, for a result in pitches."""
    tilt: Floats
    errors: Floats
    """(N, 2), in pitches: for each used mark, from a fit that left it out."""
    covariance: Floats
    """Of the weights and the tilt, for errors of variance one."""


def solve(
    seen: Sightings, fields: Floats, u: Floats, used: np.ndarray, tilt: Floats, fit_tilt: bool
) -> Solution:
    """Least squares for: a sum of (N, 2, K) `fields`, over 1 + tilt . u, is the target turned and shifted.

    A micrometer's mark gives one equation, and a grid's two.
    """
    count, sides = seen.steps.shape
    pictures, shapes = seen.picture.max() + 1, fields.shape[2]
    member = np.eye(pictures)[seen.picture]
    shifts = np.einsum("np,ab->napb", member, np.eye(sides)).reshape(count, sides, -1)
    across = [
        np.linalg.lstsq(np.insert(u[mine], 2, 1, axis=1), seen.steps[mine, 0])[0][:2]
        for mine in member.T.astype(bool) & used
    ]
    angles_deg, weights = heading_deg(np.array(across)), np.zeros(shapes)
    for _ in range(12):
        normals = unit(angles_deg[seen.picture, None] + [0, 90][:sides])
        depth = (1 + u @ tilt)[:, None]
        flat = fields @ weights / depth
        design = np.concatenate(
            [
                normals @ fields / depth[..., None],
                -(normals @ flat[..., None]) * (u / depth)[:, None] * fit_tilt,
                (normals @ (flat[:, ::-1] * (1, -1))[..., None]) * member[:, None],
                shifts,
            ],
            axis=2,
        )
        rows = design[used].reshape(-1, design.shape[2])
        normal = rows.T @ rows
        covariance = _invert(normal)
        answer = covariance @ (rows.T @ seen.steps[used].ravel())
        settled = np.abs(fields @ (answer[:shapes] - weights)).max() < 1e-5
        weights, tilt = answer[:shapes], tilt + answer[shapes : shapes + 2]
        angles_deg = angles_deg + np.degrees(answer[shapes + 2 : shapes + 2 + pictures])
        if settled:
            break
    errors = design @ answer - seen.steps
    # The marks of one line share its faults, so they are left out together.
    folds = (seen.steps @ [1, 3][:sides] + seen.picture) % _FOLDS
    for fold in range(_FOLDS):
        out = used & (folds == fold)
        rows = design[out].reshape(-1, design.shape[2])
        errors[out] += design[out] @ (_invert(normal - rows.T @ rows) @ (rows.T @ errors[out].ravel()))
    return Solution(weights, tilt, (errors[:, None] @ normals)[:, 0], covariance[: shapes + 2, : shapes + 2])


def _invert(normal: Floats) -> Floats:
    """What the marks cannot tell gets a huge variance, and what is not fitted gets none."""
    size = np.sqrt(np.abs(np.diag(normal)))
    scale = np.divide(1, size, out=np.zeros(len(size)), where=size > 0)
    return np.linalg.inv(normal * np.outer(scale, scale) + 1e-13 * np.eye(len(size))) * np.outer(scale, scale)


@dataclass(frozen=True)
class Residuals:
    seen: Sightings
    errors_px: Floats
    """(N, 2): how far each mark lies from where a fit without it expects it."""
    used: np.ndarray
    """False for outliers, such as a dot with dirt on it."""

    @property
    def rms_px(self) -> float:
        return float(np.sqrt(np.mean(np.sum(self.errors_px[self.used] ** 2, axis=1))))

    @property
    def scatter_px(self) -> float:
        """The part of the RMS that marks do not share with their rows, columns and neighbours.

        It shows how well they were measured. The rest is a fault of the target, or of the lens's model.
        """
        places = np.column_stack([self.seen.picture, self.seen.steps])[self.used]
        errors = dict(zip(map(tuple, places.tolist()), self.errors_px[self.used] @ [1, 1j], strict=True))
        cells = [
            [errors.get((picture, i + di, j + dj), np.nan) for di in (0, 1) for dj in (0, 1)]
            for picture, i, j in (errors if places.shape[1] == 3 else ())
        ]
        twists = np.abs(np.reshape(cells, (-1, 4)) @ [0.5, -0.5, -0.5, 0.5])
        twists = twists[np.isfinite(twists)]
        return min(float(np.sqrt(np.mean(twists**2))), self.rms_px) if len(twists) else self.rms_px

    def inliers(self) -> np.ndarray:
        distances = np.hypot(*self.errors_px.T)
        return distances <= max(6 * float(np.median(distances)), 0.3)


@dataclass(frozen=True)
class LensFit:
    lens: Lens
    model: str
    residuals: Residuals


def fit_lens(pictures: Sequence[Marks], pitch_um: float, size_wh: tuple[int, int]) -> LensFit:
    for marks in pictures:
        _require_spread(marks.steps)
    seen = Sightings.of(pictures)
    used = np.ones(len(seen.steps), bool)
    for _ in range(4):
        fit = _best_model(seen, used, pitch_um, size_wh)
        inliers = fit.residuals.inliers()
        if np.sum(inliers != used) <= 0.1 * np.sum(~used):
            break
        used = inliers
    residuals = fit.residuals
    limit_px = min(max(1, half_diagonal_px(size_wh) / 1000), 0.1 * pitch_um / fit.lens.um_per_px)
    shares = np.bincount(seen.picture, ~residuals.used) / np.bincount(seen.picture)
    if residuals.rms_px > limit_px or shares.max() > MAX_OUTLIER_SHARE:
        raise CalibrationError(
            f"poor fit: the residual is {residuals.rms_px:.2f} px (limit {limit_px:.2f}) and "
            f"{shares.max():.0%} of a picture's marks are outliers (limit {MAX_OUTLIER_SHARE:.0%}). "
            "The target must be flat, clean and in focus, and all pictures taken at one zoom"
        )
    for picture in range(len(pictures)):
        _require_spread(seen.steps[residuals.used & (seen.picture == picture)])
    return fit


def _require_spread(steps: np.ndarray) -> None:
    if (count := len(np.unique(steps, axis=0))) < MIN_MARKS - 2:
        raise CalibrationError(f"too few marks ({count}): use a finer target")
    if np.linalg.svd(steps - steps.mean(axis=0), compute_uv=False)[-1] < 0.5 * math.sqrt(len(steps)):
        raise CalibrationError("the marks are nearly collinear: at least three rows and columns must show")


def _best_model(seen: Sightings, used: np.ndarray, pitch_um: float, size_wh: tuple[int, int]) -> LensFit:
    u, grid_px = normalise(seen.points_px, size_wh), field_grid_px(size_wh).reshape(-1, 2)
    grid_u, sides = normalise(grid_px, size_wh), seen.steps.shape[1]
    terms, grid_terms = monomials(u, _POWERS), monomials(grid_u, _POWERS)
    tilt: Floats = np.zeros(2)
    fits: list[tuple[float, LensFit, Floats]] = []
    # Lines show the scale only across them: skew takes three directions, and more would be guesswork.
    for name, shape_list, fit_tilt in _models()[: None if sides == 2 else 5 if seen.picture.max() > 1 else 2]:
        shapes = np.stack(shape_list, axis=-1)
        if fits and 2.5 * (len(shape_list) + 2 * fit_tilt) > used.sum() * sides:
            break
        solution = solve(seen, np.tensordot(terms, shapes, 1), u, used, tilt, fit_tilt)
        factors = shapes @ solution.weights
        determinant = np.linalg.det(factors[:2])
        if not (determinant > 0 and math.hypot(*solution.tilt) < 0.9):
            continue
        tilt, pitches_per_u = solution.tilt, math.sqrt(determinant)
        pitch_px = half_diagonal_px(size_wh) / pitches_per_u
        lens = Lens(
            um_per_px=pitch_um / pitch_px,
            tilt=tilt.tolist(),
            terms=[(*p, *f) for p, f in zip(_POWERS, factors / pitches_per_u, strict=True) if f.any()],
        )
        if np.linalg.det(_slopes(lens, grid_px, size_wh)).min() <= 0:
            continue  # The map folds over where it had no marks.
        errors_px = np.linalg.solve(
            _slopes(lens, seen.points_px, size_wh), solution.errors[..., None] * pitch_um
        )
        residuals = Residuals(seen, errors_px[..., 0], used)

        depth = (1 + grid_u @ tilt)[:, None, None]
        fields = np.tensordot(grid_terms, shapes, 1) / depth
        effects = np.concatenate(
            [fields, -(fields @ solution.weights)[..., None] * grid_u[:, None] / depth], 2
        )
        leverage = np.abs(((effects @ solution.covariance) * effects).sum(axis=2)).mean(axis=1)
        # The error to expect at a typical place in the field, which may be far from the marks.
        score = residuals.rms_px * math.sqrt(1 + np.median(leverage))
        fits.append((score, LensFit(lens, name, residuals), leverage))
    if not fits:
        raise CalibrationError("poor fit: the marks form no regular pattern. Check the kind of target")
    best = min(score for score, _, _ in fits)
    fit, leverage = next((fit, leverage) for score, fit, leverage in fits if score <= 1.05 * best)

    rms_px, scatter_px = fit.residuals.rms_px, fit.residuals.scatter_px
    variance = (rms_px**2 * (leverage + 1 / used.sum()) + rms_px**2 - scatter_px**2) / sides
    unseen_px = KDTree(seen.points_px[used]).query(grid_px)[0] - pitch_um / fit.lens.um_per_px
    sigma_px = np.sqrt(variance + (UNSEEN_SIGMA * np.maximum(unseen_px, 0)) ** 2).reshape(SIGMA_NODES, -1)
    return replace(fit, lens=fit.lens.model_copy(update={"sigma_px": sigma_px.round(4).tolist()}))


def _slopes(lens: Lens, points_px: Floats, size_wh: tuple[int, int]) -> Floats:
    """(N, 2, 2): microns for each pixel, from a step towards the centre."""
    here, way = lens.to_um(points_px, size_wh), np.where(normalise(points_px, size_wh) > 0, -1.0, 1.0)
    return (
        np.stack([lens.to_um(points_px + way * axis, size_wh) - here for axis in np.eye(2)], -1)
        / way[:, None]
    )

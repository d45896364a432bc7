"""Random crops of a data set's images, with geometric and colour augmentation."""

import logging
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from microdet import geometry
from microdet.datasets.labels import IGNORE, Labels, Sample
from microdet.errors import DatasetError, ImageError
from microdet.geometry import Floats
from microdet.images import Rgb, read_image, scaled
from microdet.inference.manifest import KEPT_LENGTHS_PX, LEVEL_STEP
from microdet.simulation.paint import log_uniform, pick
from microdet.simulation.scenes import MIN_VISIBLE
from microdet.training.crops import lengths_px

_CACHE_BYTES = 2**30

log = logging.getLogger(__name__)


class AugmentedCrops:
    """A `Source`. `scale` is the model's own, at which the images are kept in memory."""

    def __init__(self, samples: list[Sample], scale: float, augment: bool = True) -> None:
        self._samples, self._scale, self._augment = samples, scale, augment
        self._cache: dict[int, Rgb] = {}
        self._cached_bytes = 0
        self._usable = list(range(len(samples)))

    def __call__(self, rng: Generator, side: int) -> tuple[Rgb, Labels]:
        sample, rgb = self._draw(rng)
        level, aim, zoom = self._aim(rng, sample, side)
        # Turning an upright box inflates it, so only oriented labels turn freely.
        square = not self._augment or bool(np.isnan(sample.labels.rects).any())
        angle = 90 * int(rng.integers(4)) if square else rng.uniform(0, 360)
        centre = _within(rng, aim, side / zoom, sample.size_wh, flush=square)
        linear = zoom * geometry.unit([angle, angle + pick(rng, (90, -90))] if self._augment else [0, 90])
        affine = np.column_stack([linear, side / 2 - linear @ centre])
        if zoom < self._scale / 2:
            rgb = scaled(rgb, zoom / self._scale)
        linear = linear * np.divide(sample.size_wh, rgb.shape[1::-1])
        warp = np.column_stack(
            [linear, geometry.to_opencv(affine[:, 2] + linear @ geometry.from_opencv([0, 0]))]
        )
        mean = cv2.mean(rgb[::8, ::8])
        crop = cv2.warpAffine(rgb, warp, (side, side), borderValue=mean)
        if self._augment:
            crop = cv2.transform(crop, _colour_jitter(rng, np.mean(mean[:3])))
        labels = _answered_for(sample.labels, zoom, coarse=level < 1)
        return np.asarray(crop, np.uint8), transform_labels(labels, affine, side)

    def _draw(self, rng: Generator) -> tuple[Sample, Rgb]:
        while self._usable:
            index = self._usable[rng.integers(len(self._usable))]
            try:
                return self._samples[index], self._image(index)
            except ImageError as error:
                log.warning("%s; image left out", error)
                self._usable.remove(index)
        raise DatasetError("none of the training images can be read any longer")

    def _aim(self, rng: Generator, sample: Sample, side: int) -> tuple[float, Floats, float]:
        """A level of the search, a centre and a zoom: mostly near a part of a random class, else anywhere."""
        level, centre = pick(rng, (2, 1, 1, 1, 1, 1 / LEVEL_STEP)), rng.random(2) * sample.size_wh
        parts = sample.labels[sample.labels.classes != IGNORE]
        if len(parts) and rng.random() < 0.75:
            row = rng.choice(np.flatnonzero(parts.classes == rng.choice(np.unique(parts.classes))))
            level = pick(rng, _levels_for(lengths_px(parts)[row] * self._scale))
            shift_px = rng.uniform(-0.4, 0.4, 2) * side / (level * self._scale)
            centre = geometry.box_rects(parts.boxes)[row, :2] + shift_px
        zoom = level * self._scale * (log_uniform(rng, 0.75, 1.33) if self._augment else 1)
        return level, centre, zoom

    def _image(self, index: int) -> Rgb:
        if (rgb := self._cache.get(index)) is None:
            rgb = scaled(read_image(self._samples[index].path), self._scale)
            if self._cached_bytes < _CACHE_BYTES:
                self._cache[index] = rgb
                self._cached_bytes += rgb.nbytes
        return rgb


def _within(rng: Generator, centre: Floats, side_px: float, size_wh: tuple[int, int], flush: bool) -> Floats:
    """Moves a crop into the image. `flush` with its border, what that cuts looks as it will in the search."""
    if not flush:
        reach = np.minimum(0.45 * side_px, np.divide(size_wh, 2))
        return np.clip(centre, reach, size_wh - reach)
    near, far = np.full(2, side_px / 2), np.subtract(size_wh, side_px / 2)
    corner = np.where(rng.random(2) < 0.5, near, far)
    return np.where(near < far, np.clip(centre, near, far), corner)


def _levels_for(length_px: float) -> tuple[float, ...]:
    """The scales at which the search answers for such a part."""
    shortest, longest = KEPT_LENGTHS_PX
    levels = (float(LEVEL_STEP) ** -depth for depth in range(8))
    return tuple(level for level in levels if shortest <= level * length_px <= longest) or (1, 2)


def _answered_for(labels: Labels, zoom: float, coarse: bool) -> Labels:
    """What the search leaves to another level is not taught on this one.

    The network cannot tell the levels apart. Shrunken parts would teach it to take dust for them, and the
    piece of a large part that fills a crop would teach it to report pieces.
    """
    lengths, (shortest, longest) = lengths_px(labels) * zoom, KEPT_LENGTHS_PX
    classes = np.where(coarse & (lengths < 0.75 * shortest), IGNORE, labels.classes)
    return replace(labels, classes=classes)[(classes == IGNORE) | (lengths < 1.2 * longest)]


def _colour_jitter(rng: Generator, grey: np.floating) -> Floats:
    """Brightness, contrast, saturation and hue as one 3x4 matrix; torchvision takes forty times as long."""
    brightness, contrast, saturation = 1 + rng.uniform(-1, 1, 3) * (0.25, 0.25, 0.3)
    turn = cv2.Rodrigues(np.full(3, rng.uniform(-0.19, 0.19) / 3**0.5))[0]
    linear = contrast * (saturation * turn + (1 - saturation) / 3)
    return brightness * np.column_stack([linear, np.full(3, (1 - contrast) * grey)])


def transform_labels(labels: Labels, affine: Floats, side: int) -> Labels:
    """The labels in a square crop. Those that it cuts by more than half become ignored regions."""
    oriented = ~np.isnan(labels.rects[:, 4:5])
    quads = geometry.transform(geometry.corners(labels.outlines), affine)
    whole = geometry.bounds(quads)
    boxes = whole.clip(0, side)
    visible = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) / np.maximum(
        (whole[:, 2:] - whole[:, :2]).prod(axis=1), 1e-9
    )
    return replace(
        labels,
        classes=np.where(visible < MIN_VISIBLE, IGNORE, labels.classes),
        boxes=boxes,
        rects=np.where(oriented, geometry.rects_from_corners(quads), np.nan),
        cathodes_deg=geometry.heading_deg(geometry.unit(labels.cathodes_deg) @ affine[:, :2].T),
    )[visible > 0]

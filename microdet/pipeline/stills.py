"""Detection in single, unrelated images."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from microdet import geometry
from microdet.calibration.lens import Xy
from microdet.calibration.mapping import Mapping, checked_scale
from microdet.calibration.store import load_calibration
from microdet.errors import ConfigError
from microdet.images import Rgb, to_rgb
from microdet.inference.detections import Detections
from microdet.inference.duplicates import distinct
from microdet.inference.gauge import Gauge
from microdet.inference.network import Network
from microdet.inference.runtime import Device
from microdet.inference.search import search
from microdet.pipeline.focus import focus_score
from microdet.pipeline.parts import PickRules, describe
from microdet.result import FrameInfo, Result
from microdet.sensor import Sensor

_TRUST_UNMEASURED, _TRUST_SPECK = 0.65, 0.55
_HUGE_SHARE = 0.7


class Detector:
    """Call it with an image to get a `Result`. It keeps nothing between calls, and threads may share it.

    `model` is a shipped model's name or a folder; by default `resnet50` on a GPU and `compact` on a CPU.
    Microns need either `calibration` (a file) with `zoom`, or `um_per_px`.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        calibration: str | Path | None = None,
        zoom: str | None = None,
        um_per_px: float | None = None,
        rules: PickRules | None = None,
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        if calibration and um_per_px is not None:
            raise ConfigError("give either a calibration or a scale in microns per pixel, not both")
        if zoom is not None and not calibration:
            raise ConfigError(f'zoom "{zoom}" is unknown without a calibration; add --calibration FILE')
        self._calibration = load_calibration(Path(calibration)) if calibration else None
        if self._calibration:
            self._calibration.shares(zoom)  # Refuses an unknown zoom now, and not once for each image.
        self._zoom, self._um_per_px = zoom, None if um_per_px is None else checked_scale(um_per_px)
        self.rules = rules or PickRules()
        self.network, self.gauge = Network(model, device, threads), Gauge(threads=threads)

    def __call__(self, image: NDArray, source: str | None = None, stage_um: Xy | None = None) -> Result:
        """`image` is (height, width[, channels]) of 8 to 16 bits: grey or RGB, with or without alpha.

        `stage_um` is where a moving stage or camera stood.
        """
        if stage_um and not (self._calibration and self._calibration.needs_stage):
            raise ConfigError("a stage position needs a calibration with a moving stage or camera")
        rgb = to_rgb(image)
        size_wh = rgb.shape[1], rgb.shape[0]
        mapping = Mapping.from_scale(self._um_per_px, size_wh) if self._um_per_px else None
        if self._calibration:
            mapping = self._calibration.still_mapping(self._zoom, Sensor(size_wh=size_wh), stage_um)
        found = self.find(rgb, mapping.um_per_px if mapping else None)
        return self.report(rgb, found, mapping, source=source, zoom=self._zoom)

    def find(self, rgb: Rgb, um_per_px: float | None = None, min_score: float | None = None) -> Detections:
        """Each part once, best first, measured."""
        network = self.network  # The service may switch it meanwhile.
        found = self.gauge(rgb, search(network, rgb, um_per_px, min_score))
        # A rectangle whose outline the gauge cannot find is less likely to be there, unless it is cut.
        whole = ~geometry.is_cut(found.rects, (rgb.shape[1], rgb.shape[0]))
        trust = np.where(found.oriented & whole & ~found.measured, _TRUST_UNMEASURED, 1)
        # An empty field with dark corners can pass for one huge part.
        huge = found.oriented & (found.lengths_px > _HUGE_SHARE * max(rgb.shape))
        trust[huge & ~(found.measured & (found.presence > 0.95))] = 0
        # The network sees a frame at several scales, and cannot tell a speck from a far larger part that looks alike.
        specks_px = {part.name: part.speck_px for part in network.manifest.classes}
        doubt = np.where(found.lengths_px < [specks_px[label] for label in found.labels], _TRUST_SPECK, 1)
        found = replace(found, presence=trust * doubt * found.presence, scores=doubt * found.scores)
        found = found.above(min_score or network.manifest.score_threshold)
        return found[distinct(found)]  # Two rough rects may have settled on one part.

    def report(
        self,
        rgb: Rgb,
        found: Detections,
        mapping: Mapping | None,
        *,
        source: str | None,
        zoom: str | None,
        ids: list[int] | None = None,
    ) -> Result:
        height, width = rgb.shape[:2]
        parts, flags = describe(found, (width, height), mapping, self.rules, ids)
        return Result(
            source=source,
            model=self.network.manifest.name,
            frame=FrameInfo(width=width, height=height, focus=focus_score(rgb)),
            zoom=zoom,
            coordinates=mapping.coordinates if mapping else None,
            flags=flags,
            parts=parts,
        )

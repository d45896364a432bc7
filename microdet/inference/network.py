"""One run of a detector's ONNX file on one picture."""

from pathlib import Path

import cv2
import numpy as np

from microdet import geometry
from microdet.datasets.labels import FACES
from microdet.errors import ModelError
from microdet.images import Rgb
from microdet.inference.detections import Detections
from microdet.inference.manifest import DetectorManifest, model_folder, read_model
from microdet.inference.runtime import CPU, RUNTIME_FAULTS, Device, choose_provider, open_session, run_bound

_MIN_FACE_PROBABILITY = 0.6
_SAME_BOX_IOU = 0.7


class Network:
    def __init__(self, model: str | Path | None, device: Device = "auto", threads: int | None = None) -> None:
        self.provider = choose_provider(device)
        folder = model_folder(model or ("compact" if self.provider == CPU else "resnet50"))
        self.manifest, network = read_model(folder, DetectorManifest)
        self._session = open_session(network, str(folder), self.provider, threads)
        classes = self.manifest.classes
        if self._session.get_outputs()[0].shape[1:] != [1 + len(classes)]:
            raise ModelError(
                f"damaged model: {folder}: the manifest's {len(classes)} classes do not fit the network"
            )
        self._channels = self._session.get_inputs()[0].shape[3]
        self._names = np.array([part.name for part in classes])
        self._abilities = np.array([(part.oriented, part.has_face, part.polar) for part in classes])
        if self.provider != CPU:  # The first run takes seconds, which no client should wait for.
            self(np.zeros((480, 640, 3), np.uint8), 1)

    def __call__(self, rgb: Rgb, min_score: float, shortest_px: float = 0) -> Detections:
        """Near-identical boxes are merged; looser duplicates remain. Shorter parts may be left out."""
        image = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA) if self._channels == 4 else np.ascontiguousarray(rgb)
        inputs = {"image": image[None], "shortest_px": np.array([shortest_px], np.float32)}
        try:
            outputs = run_bound(self._session, inputs)
        except RUNTIME_FAULTS as error:
            raise ModelError(f"model {self.manifest.name} failed: {str(error).splitlines()[0]}") from error
        presence, boxes = 1 - outputs[0][:, 0], outputs[1]
        xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        rows = np.array(cv2.dnn.NMSBoxes(xywh.tolist(), presence.tolist(), min_score, _SAME_BOX_IOU), int)
        probabilities, boxes, rects, faces, polarity = (output[rows].astype(float) for output in outputs)
        classes, count = probabilities[:, 1:].argmax(axis=1), len(rows)
        oriented, has_face, polar = self._abilities[classes].T
        sure_of_face = has_face & (faces.max(axis=1) > _MIN_FACE_PROBABILITY)
        return Detections(
            labels=self._names[classes],
            scores=probabilities[:, 1:].max(axis=1),
            presence=1 - probabilities[:, 0],
            boxes=boxes,
            rects=np.where(oriented[:, None], rects, geometry.box_rects(boxes)),
            oriented=oriented,
            faces=np.where(sure_of_face, np.array(FACES)[faces.argmax(axis=1)], ""),
            polarity=np.where(polar, polarity, np.nan),
            measured=np.zeros(count, bool),
            sigma_px=np.full(count, np.nan),
            blur_px=np.full(count, np.nan),
            covered=np.zeros(count, bool),
            mark=np.zeros(count),
        )

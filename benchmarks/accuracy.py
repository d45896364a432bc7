"""A model's accuracy on unseen simulated scenes, with default settings and no calibration.

python benchmarks/accuracy.py MODEL [SCENES_FOR_EACH_ZOOM] [--kind plain|ordinary|harsh]
"""

import json
from collections import defaultdict
from typing import Annotated

import numpy as np
import typer

from microdet import Detector, geometry
from microdet.calibration.mapping import Mapping
from microdet.datasets.labels import FACES, IGNORE
from microdet.result import Part
from microdet.simulation.chips import CLASSES
from microdet.simulation.scenes import ZOOMS_UM_PER_PX, Kind, Scene, unseen_scenes
from microdet.training.evaluate import MIN_SCORE, average_precision


def compare(scene: Scene, parts: list[Part], log: defaultdict[str, list[float]]) -> None:
    labels, centres = scene.labels, np.array([(part.px.x, part.px.y) for part in parts]).reshape(-1, 2)
    quads = geometry.corners(labels.rects)
    whole = ((quads > 2) & (quads < np.subtract(scene.rgb.shape[1::-1], 2))).all(axis=(1, 2))
    separate = whole & (scene.hidden == 0) & (geometry.clearances(labels.rects) > 0.1 * labels.rects[:, 2])
    for row in np.flatnonzero(whole & (labels.classes != IGNORE)):
        x, y, length, _, angle = labels.rects[row]
        distances = np.hypot(*(centres - (x, y)).T)
        log["recall"].append(distances.min(initial=np.inf) < 0.3 * length)
        if not log["recall"][-1]:
            continue
        part, error = parts[distances.argmin()], distances.min()
        log["class_right"].append(part.label == CLASSES[labels.classes[row]])
        if labels.faces[row] >= 0:
            log["face_right"].append(part.face == FACES[labels.faces[row]])
        if CLASSES[labels.classes[row]] == "led" and labels.faces[row] == 0 and length > 40:
            log["polarity_given"].append(part.px.cathode_deg is not None)
        if part.px.cathode_deg is not None:  # One that is given without a mark counts as wrong.
            log["polarity_right"].append(
                abs(geometry.wrap_direction(part.px.cathode_deg - labels.cathodes_deg[row])) < 45
            )
        if part.um and part.um.sigma is not None:
            log["within_two_sigma"].append(error < 2 * part.um.sigma)
        if separate[row] and length >= 32:
            log["separate_measured"].append(part.px.length is not None)
            if part.px.length is not None:
                log["rms_centre_px"].append(error)
                log["rms_angle_deg"].append(float(geometry.wrap_axis(part.px.angle_deg - angle)))
                log["rms_length_percent"].append(100 * (part.px.length / length - 1))


def main(model: str, scenes: Annotated[int, typer.Argument()] = 100, kind: Kind = "ordinary") -> None:
    detector, log, report = Detector(model), defaultdict(list), {}
    one_um_per_px = Mapping.from_scale(1, (640, 480))  # Only so that results carry a sigma.
    for zoom in ZOOMS_UM_PER_PX:
        images = []
        for scene in unseen_scenes(zoom, scenes, kind):
            found = detector.find(scene.rgb, min_score=MIN_SCORE)
            images.append((scene.labels, found))
            reported = found.above(detector.network.manifest.score_threshold)
            compare(
                scene, detector.report(scene.rgb, reported, one_um_per_px, source=None, zoom=None).parts, log
            )
        report[f"ap50_{zoom}"] = {
            name: row["ap50"] for name, row in average_precision(images, CLASSES)["classes"].items()
        }
    for name, values in sorted(log.items()):
        figure = np.sqrt(np.mean(np.square(values))) if name.startswith("rms") else np.mean(values)
        report[name] = {"value": round(float(figure), 4), "of": len(values)}
        if name.startswith("rms"):
            report[name]["median"] = round(float(np.median(np.abs(values))), 4)
    for name, row in report.items():
        print(name, json.dumps(row))


if __name__ == "__main__":
    typer.run(main)

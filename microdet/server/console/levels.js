// Which zooms are calibrated, and how well.
import { api, poll } from "./api.js";
import { $, fixed, setRows, setText } from "./dom.js";
import { isSimulator, refreshStatus, status } from "./status.js";
import { knownZooms } from "./strip.js";
import { view } from "./views.js";

function cells(zoom, calibration) {
  if (!Object.hasOwn(calibration?.levels ?? {}, zoom)) return [zoom, ["–", "number"], ["no level", "warn"], ["–", "number"], "–"];
  const { lens, target, points, residual_px, centre_um } = calibration.levels[zoom];
  const alone = Object.keys(calibration.levels).length === 1;
  const centre = centre_um ? ["aligned", "good"] : ["not aligned", "warn"];
  return [
    zoom,
    [lens.um_per_px.toPrecision(5), "number"],
    [target ? `${target}, ${points} marks` : "a given scale", "good"],
    [fixed(residual_px, 3, " px"), "number"],
    alone || (!centre_um && calibration.hand_eye?.zoom === zoom) ? "reference" : centre,
  ];
}

async function showLevels() {
  const calibration = status.calibration && await api("GET", "v1/calibration"), handEye = calibration?.hand_eye;
  setRows($("levels").tBodies[0], knownZooms().map((zoom) => cells(zoom, calibration)));
  const unsaved = isSimulator() ? "kept until the simulator stops" : "";
  setText($("calibration-file"), calibration ? status.calibration.file ?? unsaved : "none yet");
  $("discard-calibration").disabled = !calibration;
  const quality = handEye?.points ? `${handEye.points} points at ${handEye.zoom}, residual ${fixed(handEye.residual_um, 2, " µm")}` : "given";
  setText($("hand-eye-state"), ...(handEye ? [quality, "good"] : [calibration?.hand_eye_dropped ? "make it again" : "not made", "warn"]));
}

export const refreshLevels = () => refreshStatus().then(showLevels);
export const watchLevels = () => poll(() => status && view() === "calibrate", showLevels, 1500);

// The guide that ties the picture to the manipulator's coordinates.
import { attempt, on, tell } from "./actions.js";
import { api } from "./api.js";
import { $, counted, fixed, setFacts, setText } from "./dom.js";
import { INK, caption, stroke } from "./drawing.js";
import { refreshLevels } from "./levels.js";
import { scope } from "./scope.js";
import { status } from "./status.js";
import { view } from "./views.js";

const POINTS = "v1/calibration/hand-eye/points";
const HELP = {
  fixed: "Lay a part with the manipulator, and enter where it was laid.",
  moving_stage: "Move the stage with one part on it, and enter the stage's position.",
  moving_camera: "Move the camera over one part, and enter the camera's position.",
};
const SIMULATED_SPAN_UM_AT_1X = 2400;
let points = [], laying = false;

async function refreshPoints() {
  points = await api("GET", POINTS);
  setText($("point-tally"), counted(points.length, "point"));
  $("fit-hand-eye").disabled = points.length < 3 || laying;
  $("drop-points").disabled = !points.length;
  scope.redraw();
}

async function record(position_um, part_id) {
  await api("POST", POINTS, { position_um, part_id });
  await refreshPoints();
}

async function layPoints() {
  const { zoom } = await api("GET", "v1/sim/truth");
  for (let index = 0; index < 9; index++) {
    const position_um = [index % 3 - 1, Math.floor(index / 3) - 1].map((step) => step * SIMULATED_SPAN_UM_AT_1X / zoom);
    await api("POST", "v1/sim/scatter", { count: 0 });
    await api("POST", "v1/sim/load", {});
    await api("POST", "v1/sim/place", { position_um, angle_deg: index * 40 });
    const { parts } = await api("GET", "v1/parts?settle=true&pickable=true&order=pick");
    if (parts.length) await record(position_um, parts[0].id);
  }
}

function showHelp() {
  setText($("point-help"), `${HELP[$("mount").value]} With several parts in view, click it first. Spread nine or more over the field.`);
  $("lay-points").disabled = $("mount").value !== "fixed";
}

on($("point-form"), "submit", async () => {
  await record([$("point-x").valueAsNumber, $("point-y").valueAsNumber], scope.chosen?.id);
  $("point-form").reset();
  $("point-x").focus();
});
on($("lay-points"), "click", () => {
  laying = true;
  return layPoints().finally(() => {
    laying = false;
    return refreshPoints();
  });
});
on($("drop-points"), "click", () => api("DELETE", POINTS).then(refreshPoints));
on($("fit-hand-eye"), "click", async () => {
  const fit = await api("POST", "v1/calibration/hand-eye", { mount: $("mount").value });
  setFacts($("hand-eye-facts"), {
    "Residual, RMS": fixed(fit.residual_um, 2, " µm"),
    Rotation: fixed(fit.rotation_deg, 2, fit.mirrored ? "°, mirrored" : "°"),
    Points: `${fit.points} used, ${fit.outliers.length} left out`,
  });
  await Promise.all([refreshPoints(), refreshLevels()]);
  if (fit.unaligned.length) tell(`Saved. Measure the centre shift of ${fit.unaligned.join(", ")} next.`, "warn");
  else tell("Saved the hand-eye calibration.");
});
on($("discard-calibration"), "click", async () => {
  if (!confirm("Drop every zoom and the hand-eye calibration? The controller gets no microns until they are made again.")) return;
  await api("DELETE", "v1/calibration");
  for (const facts of ["fit-facts", "hand-eye-facts"]) setFacts($(facts), {});
  await Promise.all([refreshPoints(), refreshLevels()]);
});
scope.onChange(() => setText($("add-point"), scope.chosen ? `Record part ${scope.chosenId}` : "Record"));
$("mount").onchange = showHelp;
$("hand-eye-guide").addEventListener("toggle", () => {
  if (!$("hand-eye-guide").open) return;
  $("mount").value = status.calibration?.hand_eye ?? $("mount").value;
  showHelp();
  attempt(refreshPoints);
});

scope.decorations.push((context, viewport) => {
  if (view() !== "calibrate" || !$("hand-eye-guide").open) return;
  points.forEach(({ zoom, px }, index) => {
    if (zoom !== status.zoom) return;
    const [x, y] = viewport.toScreen(px);
    stroke(context, [[x - 7, y], [x + 7, y]], INK.chosen);
    stroke(context, [[x, y - 7], [x, y + 7]], INK.chosen);
    caption(context, [x, y + 28], `point ${index + 1}`, INK.chosen);
  });
});

// The guides that calibrate one zoom from a target, and align one zoom with another.
import { attempt, on, tell } from "./actions.js";
import { api } from "./api.js";
import { $, fixed, isPressed, setFacts, setText } from "./dom.js";
import { INK, dot, stroke } from "./drawing.js";
import { refreshLevels } from "./levels.js";
import { scope } from "./scope.js";
import { onStatus, status } from "./status.js";
import { setZoom } from "./strip.js";
import { onView } from "./views.js";

const DOTS_UM_AT_1X = 400;
const NOTE = $("fit-note").textContent;
let draft = null, lastZoom = null;

/** Errors are magnified until a typical one reaches a third of the way to the next mark. */
function magnification({ picture, marks_px, report }) {
  const room = Math.min(Math.sqrt(picture.size_wh[0] * picture.size_wh[1] / marks_px.length), 60);
  return Number((room / 3 / Math.max(report.residual_px, 0.01)).toPrecision(1));
}

function drawDraft(context, viewport) {
  if (!draft) return;
  const gain = magnification(draft);
  context.fillStyle = `${INK.shade}99`;
  context.fillRect(0, 0, viewport.canvas.clientWidth, viewport.canvas.clientHeight);
  draft.marks_px.forEach((px, index) => {
    const [x, y] = viewport.toScreen(px);
    if (draft.used[index]) {
      const end = px.map((value, axis) => value + gain * draft.errors_px[index][axis]);
      stroke(context, [[x, y], viewport.toScreen(end)], INK.chosen);
      dot(context, [x, y], 2.5, INK.plain);
    } else {
      for (const lean of [-6, 6]) stroke(context, [[x - 6, y - lean], [x + 6, y + lean]], INK.bad, { width: 2 });
    }
  });
}

function setDraft(next) {
  draft = next;
  $("save-level").disabled = $("discard-level").disabled = !draft;
  if (!draft) {
    setFacts($("fit-facts"), {});
    return setText($("fit-note"), NOTE, "quiet");
  }
  const { um_per_px, residual_px, points, outliers, dropped } = draft.report;
  setFacts($("fit-facts"), {
    Scale: `${um_per_px.toPrecision(5)} µm/px`,
    "Residual, RMS": fixed(residual_px, 3, " px"),
    Marks: `${points} used, ${outliers} left out`,
  });
  if (dropped.length) setText($("fit-note"), `Saving drops the ${dropped.join(" and the ")}, to be made again.`, "warn");
  else setText($("fit-note"), `Lines are errors, ${magnification(draft)} times their size; ✕ is an outlier.`, "quiet");
}

async function check(shown) {
  const { ok, scale_error, residual_px, points } = await api("POST", "v1/calibration/check", shown);
  setFacts($("fit-facts"), { "Scale error": fixed(scale_error * 100, 3, "%"), "Residual, RMS": fixed(residual_px, 3, " px"), Marks: points });
  setText($("fit-note"), ...(ok ? ["The saved calibration holds.", "good"] : ["It does not hold: calibrate this zoom again.", "bad"]));
}

async function useZoom() {
  const zoom = $("level-zoom").value.trim();
  if (zoom && zoom !== status.zoom) await setZoom(zoom);
}

async function showDots(shown) {
  if (shown) $("target").value = "dots";
  if (shown) $("pitch").value ||= Math.round(DOTS_UM_AT_1X / (parseFloat(status.zoom) || 1));
  await api("PUT", "v1/sim/target", { pitch_um: shown ? $("pitch").valueAsNumber : null });
  $("show-dots").ariaPressed = shown;
}

const removeDots = () => isPressed($("show-dots")) && showDots(false);

on($("target-form"), "submit", async ({ submitter }) => {
  const shown = { target: $("target").value, pitch_um: $("pitch").valueAsNumber };
  scope.resume();
  setDraft(null);
  await useZoom();
  if (submitter === $("check-level")) return check(shown);
  const fitted = await api("POST", "v1/calibration/drafts", shown);
  await scope.hold({ picture: fitted.picture }, `Fit at ${fitted.report.zoom}, not saved`, () => setDraft(null));
  setDraft(fitted);
});
on($("save-level"), "click", async () => {
  const { zoom, um_per_px } = await api("POST", `v1/calibration/drafts/${draft.id}/save`);
  scope.resume();
  await refreshLevels();
  tell(`Saved zoom ${zoom}: ${um_per_px.toPrecision(5)} µm/px.`);
});
$("discard-level").onclick = () => scope.resume();
on($("level-zoom"), "change", useZoom);
on($("show-dots"), "click", () => showDots(!isPressed($("show-dots"))));
on($("pitch"), "change", () => isPressed($("show-dots")) && showDots(true));
$("level-guide").addEventListener("toggle", () => {
  if ($("level-guide").open) return;
  scope.resume();
  attempt(removeDots);
});

on($("take-reference"), "click", async () => {
  const { zoom } = await api("POST", "v1/calibration/align/reference");
  $("align").disabled = false;
  tell(`The reference is at ${zoom}. Now change the zoom.`);
});
on($("align"), "click", async () => {
  const { zoom, reference, shift_um: [x, y] } = await api("POST", "v1/calibration/align");
  await refreshLevels();
  tell(`Saved: the centre of ${zoom} lies at (${fixed(x, 1)}, ${fixed(y, 1)}) µm in ${reference}.`);
});

onStatus(({ zoom }) => {
  if (zoom !== lastZoom) $("level-zoom").value = lastZoom = zoom;
});
onView((name) => name === "calibrate" || attempt(removeDots));
scope.decorations.push(drawDraft);

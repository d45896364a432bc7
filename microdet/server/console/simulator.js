// The simulator's stage, tray and sorting.
import { on } from "./actions.js";
import { api, poll } from "./api.js";
import { $, fixed, setText } from "./dom.js";
import { toUm } from "./measuring.js";
import { scope } from "./scope.js";
import { isSimulator } from "./status.js";
import { view } from "./views.js";

const STEP_FIELDS = 0.2;
const STEP_UM_AT_1X = 2000;
const GLIDE_S = 0.4;
const steps = $("simulator").querySelectorAll("[data-step]");
let running = false;

/** Along the picture's axes where the calibration tells them, as the camera may be turned or mirrored. */
function stepUm(step, zoom) {
  const { picture, result } = scope.preview ?? {};
  if (scope.isHeld || result?.coordinates !== "manipulator") return step.map((sign) => sign * STEP_UM_AT_1X / zoom);
  const [from, to] = [0, STEP_FIELDS].map((share) => toUm(picture, picture.size_wh.map((side, axis) => side * (0.5 + share * step[axis]))));
  return to.map((value, axis) => value - from[axis]);
}

async function moveStage(step) {
  const { stage_um, zoom } = await api("GET", "v1/sim/truth");
  const position_um = step === "home" ? [0, 0] : stepUm(step.split(",").map(Number), zoom).map((um, axis) => stage_um[axis] - um);
  await api("PUT", "v1/sim/stage", { position_um, duration_s: GLIDE_S });
}

function showSorting({ sorted, missed, worst_error_um, error, ...state }) {
  running = state.running;
  setText($("sort"), running ? "Stop sorting" : "Sort the tray");
  for (const control of [...steps, $("scatter")]) control.disabled = running;
  const counts = Object.entries(sorted).map(([label, count]) => `${count} ${label}`);
  if (error) setText($("sorting"), error, "bad");
  else if (counts.length || missed) {
    const worst = `worst pick ${fixed(worst_error_um, 1, " µm")} off`;
    setText($("sorting"), `Sorted ${counts.join(", ") || "none"}; ${missed} missed; ${worst}.`, "quiet");
  } else if (running) setText($("sorting"), "Surveying the tray.", "quiet");
}

export function watchSorting() {
  poll(() => isSimulator() && view() === "live", async () => showSorting(await api("GET", "v1/sim/sorting")), 1000);
}

for (const button of steps) on(button, "click", () => moveStage(button.dataset.step));
on($("scatter"), "click", async () => {
  if (!$("count").reportValidity()) return;
  await api("PUT", "v1/sim/target", { pitch_um: null });
  await api("PUT", "v1/sim/stage", { position_um: [0, 0] });
  await api("POST", "v1/sim/scatter", { count: Number($("count").value), seed: Date.now() });
});
on($("sort"), "click", async () => {
  scope.resume();
  showSorting(await api(running ? "DELETE" : "POST", "v1/sim/sorting"));
});

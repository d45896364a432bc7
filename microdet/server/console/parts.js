// The table of parts, linked to the picture.
import { $, counted, fixed, onRow, setCurrentRow, setFacts, setRows, setText } from "./dom.js";
import { scope } from "./scope.js";
import { view } from "./views.js";

const MAX_ROWS = 500;
const REASONS = {
  cut_by_edge: "cut by edge",
  near_edge: "near the edge",
  on_edge: "on its side",
  size_mismatch: "wrong size",
};

const body = $("parts").tBodies[0];
let listed = [];

const reasons = ({ flags }) =>
  flags.filter((flag) => flag !== "box_only").map((flag) => REASONS[flag] ?? flag.replaceAll("_", " ")).join(", ");

function cells(part) {
  const pose = part.um ?? part.px;
  const verdict = part.pickable ? ["yes", "good"] : [reasons(part), "warn"];
  return [part.id, part.label, fixed(pose.x, 1), fixed(pose.y, 1), fixed(pose.angle_deg, 1, "°"), verdict];
}

function tally(result) {
  if (!result?.parts) return [scope.preview?.picture && !result ? "searching…" : "no result", "quiet grow"];
  if (result.flags.includes("size_mismatch")) return ["sizes do not fit: check the zoom", "bad grow"];
  if (result.flags.includes("part_limit")) return ["too many: some are left out", "warn grow"];
  const pickable = result.parts.filter((part) => part.pickable).length;
  const shown = result.parts.length > MAX_ROWS ? `, ${MAX_ROWS} listed` : "";
  return [`${counted(result.parts.length, "part")}, ${pickable} pickable${shown}`, "quiet grow"];
}

function showChosen(part) {
  $("part").hidden = !part;
  if (!part) return;
  const pose = part.um ?? part.px;
  setFacts($("part"), {
    [`Part ${part.id}`]: `${part.label}, ${fixed(part.score * 100, 0, "%")}`,
    Size: `${fixed(pose.length, 0)} × ${fixed(pose.width, 0)} ${part.um ? "µm" : "px"}`,
    "Face, cathode": `${part.face ?? "–"}, ${fixed(pose.cathode_deg, 1, "°")}`,
    Uncertainty: fixed(part.um?.sigma, 1, " µm"),
    Clearance: fixed(part.um?.clearance, 0, " µm"),
    Pickable: part.pickable ? "yes" : `no: ${reasons(part)}`,
  });
}

scope.onChange(() => {
  if (view() !== "live") return;
  const result = scope.preview?.result;
  listed = scope.parts.toSorted((a, b) => a.id - b.id).slice(0, MAX_ROWS);
  setRows(body, listed.map(cells));
  setText($("tally"), ...tally(result));
  if (result?.parts) for (const axis of "xy") setText($(`${axis}-title`), `${axis}, ${result.coordinates ? "µm" : "px"}`);
  showChosen(scope.chosen);
  setCurrentRow(body, listed.findIndex(({ id }) => id === scope.chosenId));
});
onRow(body, (index) => scope.choose(listed[index]));

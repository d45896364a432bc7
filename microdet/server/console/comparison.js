// How a retrained model did beside the one that it would replace.
import { chart } from "./chart.js";
import { counted, element, fixed, setChildren, setRows } from "./dom.js";

const FIGURES = { ap50: "AP50", precision: "Precision", recall: "Recall" };
const TRIALS = { "held-out": "Held-out captures", simulated: "Simulated parts" };

function change(before, after) {
  const points = Math.round((after - before) * 1000) / 10;
  return points ? `${points > 0 ? "↑" : "↓"} ${fixed(Math.abs(points), 1)}` : "=";
}

function cells({ group, name, labels, serving, candidate }) {
  const pair = (figure) => `${fixed(serving[figure] * 100, 1)} → ${fixed(candidate[figure] * 100, 1)}`;
  const numbers = [labels, ...Object.keys(FIGURES).map(pair), change(serving.ap50, candidate.ap50)];
  return [{ all: "All", class: name, zoom: `Zoom ${name}` }[group], ...numbers.map((text) => [text, "number"])];
}

function trialParts({ name, images, rows }) {
  const table = element("table"), all = rows.find((row) => row.group === "all");
  const titles = ["Labels", ...Object.values(FIGURES).map((title) => `${title}, %`), "AP50 change"];
  setChildren(table.createTHead().insertRow(), "th", ["Class or zoom", ...titles.map((title) => [title, "number"])]);
  setRows(table.createTBody(), rows.map(cells));
  const line = ({ curve }, kind) => ({ kind, points: curve.map((precision, step) => [step / (curve.length - 1), precision]) });
  const curves = all ? [chart("Precision by recall", "old is dashed", [line(all.serving, "before"), line(all.candidate)], 88)] : [];
  return [
    element("h3", {}, `${TRIALS[name]}, old → new `, element("span", { className: "quiet" }, counted(images, "image"))),
    element("div", { className: "trial" }, element("div", { className: "card" }, table), ...curves),
  ];
}

export function comparisonParts({ serving, no_worse, objections, trials }) {
  const verdict = element(
    "div",
    { className: `card verdict ${no_worse ? "good" : "bad"}` },
    no_worse ? `No worse than ${serving.name}` : `Worse than ${serving.name}, so it cannot be promoted`,
    ...objections.map((objection) => element("p", {}, objection)),
  );
  return [verdict, ...trials.flatMap(trialParts)];
}

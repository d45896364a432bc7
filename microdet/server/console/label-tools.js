// The keys and buttons that change the chosen label.
import { $, element, fixed, setText } from "./dom.js";
import { grown, moved, nextCathode, nextFace, turned } from "./labels.js";
import { sheet } from "./sheet.js";

const CHANGES = {
  arrowleft: (label, step) => moved(label, -step, 0),
  arrowright: (label, step) => moved(label, step, 0),
  arrowup: (label, step) => moved(label, 0, -step),
  arrowdown: (label, step) => moved(label, 0, step),
  q: (label, step) => turned(label, -step),
  e: (label, step) => turned(label, step),
  w: (label, step) => grown(label, "length", step),
  s: (label, step) => grown(label, "length", -step),
  x: (label, step) => grown(label, "width", step),
  z: (label, step) => grown(label, "width", -step),
  f: nextFace,
  c: nextCathode,
};
const COMMANDS = {
  n: () => sheet.choose((sheet.index + 1) % sheet.labels.length || 0),
  b: () => sheet.choose((sheet.index > 0 ? sheet.index : sheet.labels.length) - 1),
  a: () => sheet.add(),
  d: () => $("draw").click(),
  delete: () => sheet.remove(),
  backspace: () => sheet.remove(),
  escape: () => sheet.choose(-1),
};

const classes = [];
const known = (name) => classes.find((other) => other.toLowerCase() === name.toLowerCase());

/** Classes are only ever appended, so that each keeps its key. */
export function learnClasses(names) {
  const before = classes.length;
  for (const name of names) if (name !== null && !known(name)) classes.push(name);
  if (classes.length === before) return;
  sheet.className ??= classes[0];
  const button = (name, key) => element(
    "button",
    { title: name ?? "Neither part nor background", onclick: () => relabel(name) },
    ...(key < 10 ? [element("kbd", {}, key), " "] : []),
    name ?? "ignore",
  );
  $("classes").replaceChildren(...classes.map((name, index) => button(name, index + 1)), button(null, 0));
}

function relabel(name) {
  sheet.className = name ?? sheet.className;
  sheet.change((label) => ({ ...label, label: name }));
}

/** Whether the key was one of these. */
export function pressLabelKey({ key, code, shiftKey }) {
  const name = key.toLowerCase(), digit = code.match(/^(?:Digit|Numpad)(\d)$/)?.[1];
  if (name in CHANGES) sheet.change((label) => CHANGES[name](label, shiftKey ? 10 : 1));
  else if (name in COMMANDS) COMMANDS[name]();
  else if (digit <= classes.length) relabel(classes[digit - 1] ?? null);
  else return false;
  return true;
}

sheet.onChoose = () => {
  const { chosen, labels, index } = sheet;
  const score = chosen?.score ? `, ${fixed(chosen.score * 100, 0, "%")} sure` : "";
  setText($("label-name"), chosen ? `Label ${index + 1} of ${labels.length}${score}` : "Click a part to correct it");
  setText($("face"), `Face: ${chosen?.face ?? "–"}`);
  $("label-tools").disabled = !chosen;
  [...classes, null].forEach((name, place) => {
    const button = $("classes").children[place];
    if (button) button.ariaPressed = Boolean(chosen) && name?.toLowerCase() === chosen.label?.toLowerCase();
  });
};

$("face").onclick = () => sheet.change(nextFace);
$("cathode").onclick = () => sheet.change(nextCathode);
$("delete-label").onclick = () => sheet.remove();
$("class-form").onsubmit = (event) => {
  event.preventDefault();
  const name = $("new-class").value.replace(/\p{Cc}/gu, " ").trim();
  learnClasses([name]);
  relabel(known(name));
  $("class-form").reset();
  $("sheet").focus();
};

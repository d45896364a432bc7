// The captures to review, which one is open, and the history of edits.
import { attempt, on, tell } from "./actions.js";
import { api, poll } from "./api.js";
import { $, counted, fixed, onRow, setCurrentRow, setRows, setText } from "./dom.js";
import { forget, loadCapture, onSaving, overwrite, save, unsaved } from "./edits.js";
import { learnClasses, pressLabelKey } from "./label-tools.js";
import { sheet } from "./sheet.js";
import { status } from "./status.js";
import { onView, view } from "./views.js";

const PAGE = 200, MAX_UNDO = 500;
const body = $("captures").tBodies[0];
const undos = [], redos = [];
let listed = [], total = 0, pages = 1;
/** `capture` is null while the one with `wantedId` loads, so that no key acts on a picture that is not yet seen. */
let capture = null, wantedId = null, edits = 0;

const showsReviewed = () => $("shelf").value === "true";
const contested = () => [...unsaved().values()].find((edit) => edit.fault?.status === 409);
const partsIn = ({ counts }) => Object.values(counts).reduce((sum, count) => sum + count, 0);

function showList() {
  setRows(body, listed.map((one) => [
    one.id,
    one.zoom ?? "–",
    [one.id === capture?.id ? capture.labels.length : partsIn(one), "number"],
    [fixed(one.certainty && one.certainty * 100, 0, "%"), "number"],
  ]));
  setCurrentRow(body, listed.findIndex(({ id }) => id === wantedId));
  setText($("shelf-tally"), counted(total, "image"));
  $("more-captures").hidden = listed.length >= total;
  $("no-captures").hidden = wantedId !== null;
}

function showCapture() {
  setText($("capture-name"), capture ? `Image ${capture.id}` : "", capture?.reviewed ? "grow clip good" : "grow clip");
  $("editing").disabled = !capture;
  $("undo").disabled = !undos.length;
  $("redo").disabled = !redos.length;
  showSaving();
  showList();
}

function showSaving() {
  const faulty = [...unsaved().values()].find((edit) => edit.fault);
  $("conflict").hidden = !contested();
  setText($("conflict-text"), `Image ${contested()?.id} was changed elsewhere while you edited it.`);
  if (faulty) setText($("saving"), `Image ${faulty.id} is not saved yet: ${faulty.fault.message}`, "grow clip bad");
  else setText($("saving"), ...(unsaved().size ? ["Saving…", "grow clip quiet"] : ["All edits saved", "grow clip good"]));
  $("saving").title = $("saving").textContent;
}

async function refreshList() {
  const [reviewed, editsBefore, found] = [showsReviewed(), edits, []];
  const isElsewhere = ({ id }) => unsaved().get(id)?.reviewed === !reviewed;
  let page;
  for (let offset = 0; offset < pages * PAGE; offset += PAGE) {
    const query = new URLSearchParams({ reviewed, order: reviewed ? "newest" : "certainty", offset, limit: PAGE });
    page = await api("GET", `v1/captures?${query}`);
    found.push(...page.captures);
  }
  if (reviewed !== showsReviewed() || edits !== editsBefore) return;
  listed = found.filter((one) => !isElsewhere(one));
  total = page.total - found.length + listed.length;
  if (wantedId === null && listed.length) await open(listed[0].id);
  showList();
}

async function open(id = null) {
  [capture, wantedId] = [null, id];
  showCapture();
  if (id === null) return sheet.open(null, []);
  try {
    const [loaded, png] = await Promise.all([loadCapture(id), api("GET", `v1/captures/${id}/image`)]);
    const image = await createImageBitmap(png);
    if (wantedId !== id || capture) return image.close();
    capture = loaded;
    learnClasses(capture.labels.map(({ label }) => label));
    sheet.open(image, capture.labels);
    showCapture();
    $("sheet").focus();
  } catch (error) {
    if (wantedId === id) sheet.open(null, []);
    throw error;
  }
}

/** `history` gets what would take this back. */
function apply(changes, history) {
  const { id, labels, reviewed } = capture;
  history.push({ id, labels, reviewed });
  if (history.length > MAX_UNDO) history.shift();
  edits++;
  save(Object.assign(capture, changes));
  sheet.show(capture.labels);
  showCapture();
}

function edit(changes) {
  if (!capture) return;
  redos.length = 0;
  apply(changes, undos);
}

async function travel(from, to) {
  const past = from.pop();
  if (!past) return;
  if (past.id !== capture?.id) await open(past.id);
  if (past.id !== capture?.id) return from.push(past);
  apply(past, to);
  if (!listed.some(({ id }) => id === past.id)) await refreshList();
}

const neighbour = (step) => listed[listed.findIndex(({ id }) => id === wantedId) + step]?.id;

function moveOn(leavesList) {
  const next = neighbour(1) ?? (leavesList ? neighbour(-1) : wantedId), before = listed.length;
  if (leavesList) listed = listed.filter(({ id }) => id !== wantedId);
  total -= before - listed.length;
  return open(next);
}

function accept() {
  if (!capture) return;
  edit({ reviewed: true });
  return moveOn(!showsReviewed());
}

const turnTo = (step) => neighbour(step) && open(neighbour(step));
const KEYS = { Enter: accept, PageDown: () => turnTo(1), PageUp: () => turnTo(-1) };

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (view() !== "review" || event.altKey || target.matches("input, select")) return;
  if (event.ctrlKey || event.metaKey) {
    if (!["z", "y"].includes(key.toLowerCase())) return;
    $(key.toLowerCase() === "y" || event.shiftKey ? "redo" : "undo").click();
  } else if (key in KEYS) {
    if (key === "Enter" && (event.repeat || target.matches("button, a, tr"))) return;
    attempt(KEYS[key]);
  } else if (!capture || !pressLabelKey(event)) return;
  event.preventDefault();
});
// After a click, Enter must accept the image, and not press that button again.
$("review").addEventListener("click", ({ target, detail }) => detail && target.closest("button, tr") && $("sheet").focus());

sheet.onEdit = (labels) => edit({ labels });
onSaving(showSaving);
onRow(body, (index) => attempt(() => open(listed[index].id)));
$("accept").onclick = () => attempt(accept);
$("undo").onclick = () => attempt(() => travel(undos, redos));
$("redo").onclick = () => attempt(() => travel(redos, undos));
$("keep-mine").onclick = () => overwrite(contested().id);
on($("take-theirs"), "click", () => {
  const { id } = contested();
  forget(id);
  return open(id);
});
on($("shelf"), "change", async () => {
  [listed, pages] = [[], 1];
  await open();
  await refreshList();
});
on($("more-captures"), "click", () => {
  pages++;
  return refreshList();
});
on($("delete-capture"), "click", async () => {
  const { id } = capture;
  if (!confirm(`Delete image ${id} and its labels? This cannot be undone.`)) return;
  await api("DELETE", `v1/captures/${id}`);
  forget(id);
  edits++;
  for (const history of [undos, redos]) history.splice(0, Infinity, ...history.filter((past) => past.id !== id));
  if (id === wantedId) await moveOn(true);
});
on($("capture"), "click", async () => tell(`Kept as image ${(await api("POST", "v1/captures")).id}, for Review.`));

onView((name) => {
  if (name !== "review" || !status.workspace) return;
  $("sheet").focus();
  learnClasses(status.model.classes);
  attempt(async () => {
    const { classes, problems } = await api("GET", "v1/workspace");
    learnClasses(Object.keys(classes));
    for (const [task, cause] of Object.entries(problems)) tell(`No ${task}: ${cause}`, "warn");
  });
});

export const watchCaptures = () => poll(() => view() === "review" && status.workspace, refreshList, 2000);

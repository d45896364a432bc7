// Retraining jobs, and which model is in service.
import { attempt, on, tell } from "./actions.js";
import { api, poll } from "./api.js";
import { chart } from "./chart.js";
import { comparisonParts } from "./comparison.js";
import { $, element, fixed, onRow, setChildren, setCurrentRow, setFacts, setRows, setText } from "./dom.js";
import { refreshStatus, status } from "./status.js";
import { view } from "./views.js";

const body = $("jobs").tBodies[0];
let jobs = [], serving = null, chosenId = null, comparedId = null, turn = 0;

const shortName = (model) => model.split(/[\\/]/).at(-1);

function stateOf(job) {
  if (job.id === serving.job) return ["in service", "good"];
  if (job.state === "running") return [job.stage === "training" ? `training, ${fixed(job.progress * 100, 0, "%")}` : `${job.stage}…`, ""];
  if (job.state === "done") return job.no_worse ? ["no worse", "good"] : ["worse", "bad"];
  return [job.state, job.state === "failed" ? "bad" : "warn"];
}

function showWorkspace({ splits, classes, problems }) {
  setText($("serving"), status.model.name);
  const previous = serving.previous ? `A rollback returns to ${shortName(serving.previous)}.` : "";
  setText($("serving-note"), `Knows ${status.model.classes.join(", ")}. ${previous}`);
  setChildren($("problems"), "p", Object.entries(problems).map(([task, cause]) => [`No ${task}: ${cause}`, "warn"]));
  $("roll-back").disabled = !serving.previous;
  setFacts($("data-facts"), { "Training images": splits.train ?? 0, Validation: splits.val ?? 0, "Held out": splits.test ?? 0 });
  const counts = Object.entries(classes).map(([name, count]) => `${count} ${name}`);
  setText($("data-classes"), counts.length ? `Reviewed labels: ${counts.join(", ")}.` : "Only reviewed images are learnt from.");
  $("start-job").disabled = jobs[0]?.state === "running";
  setRows(body, jobs.map((job) => [job.name, stateOf(job)]));
  setCurrentRow(body, jobs.findIndex(({ id }) => id === chosenId));
}

function curves(curve) {
  if (!curve.length) return [element("p", { className: "quiet" }, "No steps yet.")];
  const summed = curve.map(({ step, losses }) => ({ step, losses: { total: Object.values(losses).reduce((a, b) => a + b, 0), ...losses } }));
  return Object.entries(summed.at(-1).losses).map(([name, last]) => {
    const points = summed.map(({ step, losses }) => [step, losses[name]]).filter(([, loss]) => Number.isFinite(loss));
    return chart(name.replaceAll("_", " "), fixed(last, 3), [{ points }], 88);
  });
}

function showJob(job, comparison) {
  $("job").hidden = !job;
  $("no-jobs").hidden = Boolean(job);
  if (!job) return;
  const [running, done] = ["running", "done"].map((state) => job.state === state);
  setText($("job-name"), job.name);
  setText($("job-state"), ...stateOf(job));
  setText($("job-origin"), `from ${shortName(job.start)}, ${new Date(job.created_at * 1000).toLocaleString()}`);
  Object.assign($("job-progress"), { value: job.progress, hidden: !running });
  $("cancel-job").hidden = !running;
  $("resume-job").hidden = running || done || job.id !== jobs[0].id;
  $("report").hidden = $("promote").hidden = !done;
  $("promote").disabled = !job.no_worse || job.id === serving.job;
  setChildren($("job-notes"), "p", [...(job.error ? [[job.error, "bad"]] : []), ...job.notes.map((note) => [note, "warn"])]);
  if (done && !comparison) return;
  $("curves").replaceChildren(...curves(job.curve));
  $("comparison").replaceChildren(...(comparison ? comparisonParts(comparison) : []));
  comparedId = comparison && job.id;
}

async function refresh() {
  const asked = ++turn;
  const [workspace, all, inService] = await Promise.all(["workspace", "jobs", "model"].map((path) => api("GET", `v1/${path}`)));
  const job = all.find(({ id }) => id === chosenId) ?? all[0], id = job?.id;
  const comparison = job?.state === "done" && comparedId !== id ? await api("GET", `v1/jobs/${id}/comparison`) : null;
  if (asked !== turn) return;
  [jobs, serving, chosenId] = [all, inService, id];
  showWorkspace(workspace);
  showJob(job, comparison);
}

async function switchModel(path) {
  await api("POST", path);
  await refreshStatus();
  await refresh();
  tell(`${status.model.name} is in service.`);
}

on($("job-form"), "submit", async () => {
  chosenId = (await api("POST", "v1/jobs", { [$("budget-unit").value]: $("budget").valueAsNumber })).id;
  await refresh();
});
on($("cancel-job"), "click", () => api("POST", `v1/jobs/${chosenId}/cancel`).then(() => tell("It stops after its present step.")));
on($("resume-job"), "click", () => api("POST", `v1/jobs/${chosenId}/resume`).then(refresh));
on($("promote"), "click", () => switchModel(`v1/jobs/${chosenId}/promote`));
on($("roll-back"), "click", () => switchModel("v1/model/rollback"));
on($("report"), "click", async () => {
  const download = `${$("job-name").textContent}.html`;
  const href = URL.createObjectURL(await api("GET", `v1/jobs/${chosenId}/report`));
  element("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
});
onRow(body, (index) => {
  chosenId = jobs[index].id;
  attempt(refresh);
});

export const watchModels = () => poll(() => view() === "models" && status.workspace, refresh, 1500);

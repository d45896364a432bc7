// What a person sets off: shown as busy while it runs, and never failing in silence.
import { Refusal } from "./api.js";
import { $, setText } from "./dom.js";

const GOOD_NEWS_MS = 3500;
let hiding;

/** Bad news stays until it is clicked, or the next action starts. */
export function tell(text, kind = "good") {
  clearTimeout(hiding);
  setText($("toast"), text, kind);
  $("toast").hidden = false;
  if (kind === "good") hiding = setTimeout(hush, GOOD_NEWS_MS);
}

export const hush = () => ($("toast").hidden = true);
$("toast").addEventListener("click", hush);

export async function attempt(work, control) {
  if (control?.ariaBusy) return;
  hush();
  if (control) control.ariaBusy = true;
  try {
    await work();
  } catch (error) {
    tell(error.message, "bad");
    if (!(error instanceof Refusal)) throw error;
  } finally {
    if (control) control.ariaBusy = null;
  }
}

export function on(control, type, work) {
  control.addEventListener(type, (event) => {
    if (type === "submit") event.preventDefault();
    attempt(() => work(event), event.submitter ?? (type === "click" ? control : null));
  });
}

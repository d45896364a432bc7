// Saves labels. An edit goes to the browser's own storage at once, and stays there until the service has it.
import { tell } from "./actions.js";
import { Refusal, api, sleep } from "./api.js";
import { status } from "./status.js";

const RETRY_MS = 2000;
const FIELDS = ["label", "x", "y", "length", "width", "angle_deg", "face", "cathode_deg"];

/** By capture: {version, id, file, labels, reviewed, revision}, with `sent` until that is answered, and any `fault`. */
const pending = new Map();
const revisions = new Map();
const sending = new Set();
const listeners = [];
let unstored = false;

const prefix = () => `edit ${status.workspace} `;
const same = (a, b) => a.reviewed === b.reviewed && JSON.stringify(a.labels, FIELDS) === JSON.stringify(b.labels, FIELDS);

export const onSaving = (listener) => listeners.push(listener);
export const unsaved = () => pending;

function keep(id, edit) {
  if (edit) pending.set(id, edit);
  else pending.delete(id);
  try {
    if (edit) localStorage.setItem(prefix() + id, JSON.stringify(edit));
    else localStorage.removeItem(prefix() + id);
  } catch {
    unstored = true;
  }
  for (const listener of listeners) listener();
}

/** The capture, with any edit that is still on its way. */
export async function loadCapture(id) {
  const before = pending.get(id), capture = await api("GET", `v1/captures/${id}`), edit = pending.get(id) ?? before;
  if (!edit) revisions.set(id, capture.revision);
  return edit ? { ...capture, labels: edit.labels, reviewed: edit.reviewed } : capture;
}

export function save({ id, file, labels, reviewed }) {
  keep(id, { version: 1, id, file, revision: revisions.get(id), ...pending.get(id), labels, reviewed });
  send(id);
}

export const forget = (id) => keep(id, null);

export function overwrite(id) {
  keep(id, { ...pending.get(id), revision: null, fault: null });
  send(id);
}

async function sendOnce(id) {
  const { sent, file } = pending.get(id);
  // An earlier attempt may have arrived, although its answer did not.
  const stored = sent && await api("GET", `v1/captures/${id}`);
  if (!pending.has(id) || (stored && stored.file !== file)) return forget(id);
  const { labels, reviewed } = pending.get(id);
  const revision = stored && same(stored, sent) ? stored.revision : pending.get(id).revision;
  keep(id, { ...pending.get(id), revision, sent: { labels, reviewed } });
  const saved = await api("PUT", `v1/captures/${id}/labels`, { labels, reviewed, revision });
  revisions.set(id, saved.revision);
  const edit = pending.get(id), isNewer = edit && !same(edit, { labels, reviewed });
  keep(id, isNewer ? { ...edit, revision: saved.revision, sent: null, fault: null } : null);
}

async function send(id) {
  if (sending.has(id)) return;
  sending.add(id);
  while (pending.has(id) && pending.get(id).fault?.status !== 409) {
    try {
      await sendOnce(id);
    } catch (error) {
      if (!(error instanceof Refusal)) reportError(error);
      if (error.status === 404 && pending.has(id)) tell(`Image ${id} has left the workspace, so your edits to it cannot be saved.`, "bad");
      const edit = error.status !== 404 && pending.get(id);
      keep(id, edit && { ...edit, fault: { message: error.message, status: error.status } });
      if (edit && error.status !== 409) await sleep(RETRY_MS);
    }
  }
  sending.delete(id);
}

/** Takes up what an earlier visit left unsent. */
export function watchEdits() {
  for (const [key, text] of Object.entries(localStorage)) {
    if (!key.startsWith(prefix())) continue;
    const edit = JSON.parse(text);
    if (key !== prefix() + edit.id) continue;
    keep(edit.id, edit);
    send(edit.id);
  }
}

addEventListener("beforeunload", (event) => unstored && pending.size && event.preventDefault());

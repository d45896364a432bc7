// Requests to the service, with the token.
import { $ } from "./dom.js";

/** The service said no, or with a `status` of 0 said nothing. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const READ_TIMEOUT_MS = 30_000;
let token = sessionStorage.getItem("token");
let asking = null;

export async function signIn() {
  if ((await api("GET", "console/access")).needs_token && !token) await askForToken();
}

function askForToken() {
  $("gate-fault").hidden = !token;
  asking ??= new Promise((resolve) => {
    $("gate").onclose = () => asking && $("gate").showModal();
    $("gate").showModal();
    $("gate-form").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("token", (token = $("token").value.trim()));
      $("token").value = "";
      asking = null;
      $("gate").close();
      resolve();
    };
  });
  return asking;
}

/** Gives the answer's JSON, or else its Blob. `body` is a FormData, or is sent as JSON. */
export async function api(method, path, body) {
  await asking;
  const isJson = body !== undefined && !(body instanceof FormData);
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  const sentToken = token;
  if (token) headers.Authorization = `Bearer ${token}`;
  let response, answer;
  try {
    const signal = method === "GET" ? AbortSignal.timeout(READ_TIMEOUT_MS) : null;
    response = await fetch(path, { method, headers, signal, body: isJson ? JSON.stringify(body) : body });
    const givesJson = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
    answer = await (givesJson ? response.json() : response.blob());
  } catch {
    throw new Refusal("The service does not answer.", 0);
  }
  if (response.status === 401) {
    if (token === sentToken) await askForToken();
    return api(method, path, body);
  }
  if (!response.ok) throw new Refusal(answer.detail ?? answer.error ?? `HTTP ${response.status}`, response.status);
  return answer;
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Repeats `work` while `wanted()` and the page is visible. A refusal goes to `failed`, and is tried again. */
export async function poll(wanted, work, pauseMs, failed = () => {}) {
  for (;;) {
    if (document.hidden || !wanted()) {
      await sleep(100);
      continue;
    }
    try {
      await work();
      await sleep(pauseMs);
    } catch (error) {
      if (error instanceof Refusal) failed(error);
      else reportError(error);
      await sleep(1000);
    }
  }
}

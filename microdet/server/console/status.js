// The service's state: the lamps in the header, and the alarms above every view.
import { api, poll } from "./api.js";
import { $, setChildren } from "./dom.js";

const listeners = [];
export let status = null;
export const onStatus = (listener) => listeners.push(listener);
export const isSimulator = () => status?.camera.name === "sim";

export async function refreshStatus() {
  status = await api("GET", "v1/status");
  const has = { simulator: isSimulator(), workspace: Boolean(status.workspace) };
  for (const part of document.querySelectorAll("[data-needs]")) part.hidden = !has[part.dataset.needs];
  for (const part of document.querySelectorAll("[data-lacks]")) part.hidden = has[part.dataset.lacks];
  setChildren($("lamps"), "span", lamps(status).map(([text, kind]) => [text, `${kind} clip`]));
  setChildren($("alarms"), "p", alarms(status));
  for (const listener of listeners) listener(status);
}

/** Resolves at the first answer. */
export function watchStatus() {
  poll(() => true, refreshStatus, 1000, (error) => {
    setChildren($("lamps"), "span", [["No connection", "bad"]]);
    setChildren($("alarms"), "p", [[`${error.message} Nothing on this page is current.`, "bad"]]);
  });
  return new Promise(onStatus);
}

function lamps({ camera, calibration, model }) {
  const device = model.provider.replace("ExecutionProvider", "");
  const calibrated = calibration?.hand_eye ? ["Manipulator µm", "good"] : ["Image µm, no hand-eye", "warn"];
  return [
    camera.connected ? [isSimulator() ? "Simulator" : camera.name, "good"] : ["No camera", "bad"],
    calibration ? calibrated : ["Not calibrated", "warn"],
    [`${model.name} on ${device}`, "quiet"],
  ];
}

function alarms({ camera, calibration, problem }) {
  if (!camera.connected) return [[`The camera is lost: ${camera.error}`, "bad"]];
  if (problem) return [[`No positions are given: ${problem}`, "bad"]];
  return calibration ? [] : [["Not calibrated: positions are in pixels only. Open Calibrate to measure the scale.", "warn"]];
}

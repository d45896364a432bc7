// The controls and readings under the picture.
import { on } from "./actions.js";
import { api, poll } from "./api.js";
import { $, fixed, setOptions, setText } from "./dom.js";
import { umPerPx } from "./measuring.js";
import { scope } from "./scope.js";
import { isSimulator, onStatus, refreshStatus, status } from "./status.js";

const SETTINGS = ["exposure_ms", "gain_db"];
const SIMULATOR_ZOOMS = ["1x", "2x", "4x"];

export async function setZoom(zoom) {
  try {
    await api("PUT", "v1/zoom", { zoom, uncalibrated: true });
  } finally {
    await refreshStatus();
  }
}

export function knownZooms() {
  const zooms = [...Object.keys(status.calibration?.um_per_px ?? {}), ...(isSimulator() ? SIMULATOR_ZOOMS : [])];
  return [...new Set([...zooms, status.zoom].filter(Boolean))].sort(new Intl.Collator("en", { numeric: true }).compare);
}

function showSettings(settings) {
  for (const name of SETTINGS) {
    if (document.activeElement !== $(name)) $(name).value = settings[name] === null ? "" : Number(settings[name].toPrecision(4));
  }
}

export function watchSettings() {
  const wanted = () => status?.camera.connected && $("exposure_ms").offsetParent;
  poll(wanted, async () => showSettings(await api("GET", "v1/camera")), 5000);
}

for (const name of SETTINGS) {
  on($(name), "change", async () => {
    const value = $(name).valueAsNumber;
    $(name).blur();
    try {
      if (!Number.isNaN(value)) await api("PATCH", "v1/camera", { [name]: value });
    } finally {
      showSettings(await api("GET", "v1/camera"));
    }
  });
}
on($("zoom"), "change", () => setZoom($("zoom").value));

onStatus(({ zoom }) => {
  setOptions($("zoom"), [...(zoom ? [] : [["", "not set"]]), ...knownZooms().map((name) => [name, name])], zoom ?? "");
});

scope.onChange(() => {
  const { picture, result, results_per_s, latency_ms } = scope.preview ?? {};
  const focus = result?.frame?.focus, scale = umPerPx(picture);
  setText($("focus"), fixed(focus, 2));
  $("focus-bar").value = focus ?? 0;
  setText($("scale"), scale ? `${scale.toPrecision(3)} µm/px` : "–");
  setText($("rate"), fixed(picture && results_per_s, 1, " /s"));
  setText($("latency"), fixed(latency_ms, 0, " ms"));
});

// Detection in an image file that is opened, or dropped on the page.
import { attempt, on } from "./actions.js";
import { api } from "./api.js";
import { $, setOptions } from "./dom.js";
import { scope } from "./scope.js";
import { status } from "./status.js";

let file = null;

/** A file does not tell its zoom, so it has no microns until a person says. */
async function detect(opened, zoom = "") {
  const form = new FormData();
  form.append("file", opened);
  const preview = await api("POST", `v1/preview?${new URLSearchParams(zoom ? { zoom } : {})}`, form);
  await scope.hold(preview, opened.name, () => ($("file-scale-row").hidden = true));
  file = { opened, zoom };
  const zooms = Object.keys(status.calibration?.um_per_px ?? {}).map((name) => [name, `zoom ${name}`]);
  setOptions($("file-scale"), [["", "an unknown scale"], ...zooms], zoom);
  $("file-scale-row").hidden = false;
}

function open(opened) {
  if (!opened) return;
  location.hash = "live";
  attempt(() => detect(opened), $("open-image"));
}

$("open-image").onclick = () => $("image-file").click();
$("image-file").onchange = ({ target }) => {
  open(target.files[0]);
  target.value = "";
};
on($("file-scale"), "change", () => detect(file.opened, $("file-scale").value).finally(() => ($("file-scale").value = file.zoom)));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
});

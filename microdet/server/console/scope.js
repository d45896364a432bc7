// The picture that Live and Calibrate share: live, or a still that is held in its place.
import { api, poll } from "./api.js";
import { $, isPressed, onToggle, setText } from "./dom.js";
import { INK, drawName, drawOutline } from "./drawing.js";
import { drawRuler, drawScaleBar, lengthText, positionText } from "./measuring.js";
import { contains, outlineOf } from "./shapes.js";
import { Viewport } from "./viewport.js";
import { onView, view } from "./views.js";

const STALE_MS = 2500;
const MAX_FULL_NAMES = 80;

const viewport = new Viewport($("picture"));
const listeners = [];
let picture = null, exposedAt = 0, held = null, ruler = null, cursor = null, turn = 0;

export const scope = {
  /** What the picture shows. Null while there is none, or it is stale. */
  preview: null,
  chosenId: null,
  /** Functions of (context, viewport) that draw over the picture. */
  decorations: [],
  onChange: (listener) => listeners.push(listener),
  get parts() { return this.preview?.result?.parts ?? []; },
  get chosen() { return this.parts.find((part) => part.id === this.chosenId); },
  get isHeld() { return held !== null; },
  redraw: () => viewport.redraw(),

  choose(part) {
    this.chosenId = part?.id;
    if (part) viewport.centreOn([part.px.x, part.px.y]);
    changed();
  },

  /** `released` is called when the still is no longer shown. */
  async hold(preview, name, released) {
    const image = await decode(preview.picture);
    this.resume();
    held = { released };
    setText($("held-name"), name);
    show(preview, image);
  },

  resume() {
    turn++;
    if (!held) return;
    const { released } = held;
    held = ruler = this.preview = this.chosenId = picture = null;
    viewport.show(null, viewport.size);
    released();
    changed();
  },
};

function decode({ jpeg }) {
  const text = atob(jpeg), bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return createImageBitmap(new Blob([bytes]));
}

/** The picture and its result change together, so outlines never lie on another frame. */
function show(preview, image) {
  scope.preview = image && isStale() ? null : preview;
  if (image) viewport.show(image, (picture = preview.picture).size_wh);
  changed();
}

async function showNext() {
  const asked = turn;
  const preview = await api("GET", "v1/preview");
  const arrivedAt = Date.now(), image = preview.picture && await decode(preview.picture);
  if (asked !== turn || held) return image?.close();
  if (image) exposedAt = arrivedAt - preview.age_ms;
  show(preview, image);
}

const isStale = () => !held && Date.now() - exposedAt > STALE_MS;
const isWatching = () => ["live", "calibrate"].includes(view()) && !held;

function veilText() {
  const result = scope.preview?.result;
  if (result?.status === "no_camera") return "No camera";
  if (!picture) return "Waiting for a picture";
  if (isStale()) return `Stale picture: ${Math.round((Date.now() - exposedAt) / 1000)} s old`;
  return scope.preview?.picture ? "" : "No picture";
}

function changed() {
  const veil = veilText();
  setText($("veil").firstChild, veil);
  $("veil").hidden = !veil;
  $("held").hidden = !held;
  showCursor();
  viewport.redraw();
  for (const listener of listeners) listener();
}

/** The last picture's scale may no longer hold once that is stale. */
const measurable = () => scope.preview?.picture;

function showCursor() {
  const readings = [ruler && measurable() && `Ruler ${lengthText(picture, ruler)}`, positionText(measurable(), cursor)];
  setText($("cursor"), readings.filter(Boolean).join("   ·   "));
}

function drawParts(context) {
  const inkOf = (part) => (part.id === scope.chosenId ? INK.chosen : part.pickable ? INK.good : INK.warn);
  const seen = scope.parts.filter(({ px }) => viewport.shows([px.x, px.y]));
  for (const part of scope.parts) {
    const style = { dash: part.pickable ? [] : [5, 3], width: part.id === scope.chosenId ? 3 : 1.5 };
    drawOutline(context, viewport, outlineOf(part), inkOf(part), style);
  }
  for (const part of seen.length > MAX_FULL_NAMES ? seen.filter(({ id }) => id === scope.chosenId) : seen) {
    drawName(context, viewport, outlineOf(part), `${part.pickable ? "" : "! "}${part.id} ${part.label}`, inkOf(part));
  }
}

viewport.paint = (context) => {
  if (!measurable()) return;
  if (isPressed($("overlays"))) {
    drawParts(context);
    for (const decorate of scope.decorations) decorate(context, viewport);
  }
  if (ruler) drawRuler(context, viewport, picture, ruler);
  drawScaleBar(context, viewport, picture);
};
viewport.onHover = (px) => {
  cursor = px;
  showCursor();
};
viewport.onPress = (start) => isPressed($("ruler")) && ((px) => {
  ruler = [start, px];
  showCursor();
});
viewport.onClick = (px) => {
  scope.chosenId = scope.parts.findLast((part) => contains(outlineOf(part), px))?.id;
  changed();
};

$("zoom-in").onclick = () => viewport.zoom(1.5);
$("zoom-out").onclick = () => viewport.zoom(1 / 1.5);
$("fit").onclick = () => viewport.fit();
$("resume").onclick = () => scope.resume();
onToggle($("overlays"), () => viewport.redraw());
onToggle($("ruler"), () => {
  ruler = null;
  changed();
});
onView(() => scope.resume());

export function watchScope() {
  poll(isWatching, showNext, 0);
  setInterval(() => {
    if (!isWatching() || !isStale()) return;
    if (scope.preview?.picture) scope.preview = null;
    changed();
  }, 250);
}

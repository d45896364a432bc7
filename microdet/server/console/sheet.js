// A capture's labels on a canvas, changed with the mouse.
import { $, isPressed, onToggle } from "./dom.js";
import { INK, dot, drawName, drawOutline, stroke } from "./drawing.js";
import { corrected, drawn, moved, spanned, turned } from "./labels.js";
import { contains, corners, distance, fromRect, headingDeg } from "./shapes.js";
import { Viewport } from "./viewport.js";

const REACH = 8, TURN_ARM = 22;
const DOUBTFUL_SCORE = 0.6;
const viewport = new Viewport($("sheet"));
let pointer = null, dragged = null;

export const sheet = {
  labels: [],
  index: -1,
  /** The class of the next new label. */
  className: null,
  onEdit: (labels) => {},
  onChoose: () => {},
  get chosen() { return this.labels[this.index]; },

  open(image, labels) {
    viewport.show(image, image ? [image.width, image.height] : viewport.size);
    viewport.fit();
    this.index = -1;
    this.show(labels);
  },

  show(labels) {
    [this.labels, dragged] = [labels, null];
    this.choose(this.index < labels.length ? this.index : -1);
  },

  choose(index) {
    this.index = index;
    if (this.chosen && !viewport.shows([this.chosen.x, this.chosen.y])) viewport.centreOn([this.chosen.x, this.chosen.y]);
    viewport.redraw();
    this.onChoose();
  },

  change(how) {
    if (this.chosen) put(this.index, how(this.chosen));
  },

  remove() {
    if (!this.chosen) return;
    const rest = this.labels.toSpliced(this.index, 1);
    this.index = -1;
    this.onEdit(rest);
  },

  /** At the pointer, as long as the chosen label or the last. */
  add() {
    const [x, y] = pointer ?? viewport.centre, half = ((this.chosen ?? this.labels.at(-1))?.length ?? viewport.size[0] / 16) / 2;
    put(this.labels.length, drawn(this.className, [x - half, y], [x + half, y]));
  },
};

function put(index, label) {
  sheet.index = index;
  sheet.onEdit(sheet.labels.toSpliced(index, 1, corrected(label, viewport.size)));
}

const turnHandle = (label) => fromRect(label, label.length / 2 + TURN_ARM / viewport.screenPerPx, 0);

/** The smallest, so that one inside another can be reached. */
function indexAt(px) {
  const under = sheet.labels.filter((label) => contains(label, px));
  return sheet.labels.indexOf(under.toSorted((a, b) => a.length * a.width - b.length * b.width)[0]);
}

/** What a drag from `start` would do: the label's index, the cursor, and the label for each position. */
function grip(start) {
  const { chosen, index } = sheet, near = (px) => distance(px, start) * viewport.screenPerPx <= REACH;
  if (chosen && near(turnHandle(chosen))) {
    return [index, "grab", (px) => turned(chosen, headingDeg([chosen.x, chosen.y], px) - (chosen.angle_deg ?? 0))];
  }
  const corner = chosen ? corners(chosen).findIndex(near) : -1;
  if (corner >= 0) return [index, "nwse-resize", (px) => spanned(chosen, corners(chosen)[(corner + 2) % 4], px)];
  if (isPressed($("draw"))) return [sheet.labels.length, "crosshair", (px) => drawn(sheet.className, start, px)];
  const under = indexAt(start);
  if (under < 0) return [-1, "default", null];
  return [under, "move", ([x, y]) => moved(sheet.labels[under], x - start[0], y - start[1])];
}

viewport.onPress = (start) => {
  const [index, , labelAt] = grip(start), { labels } = sheet;
  return labelAt && ((px) => (dragged = sheet.labels === labels ? { index, label: labelAt(px) } : null));
};
viewport.onRelease = () => dragged && put(dragged.index, dragged.label);
viewport.onClick = (px) => sheet.choose(indexAt(px));
viewport.onHover = (px) => {
  pointer = px;
  if (px && !dragged) viewport.canvas.style.cursor = grip(px)[1];
};

viewport.paint = (context) => {
  const labels = dragged ? sheet.labels.toSpliced(dragged.index, 1, dragged.label) : sheet.labels;
  const chosen = dragged?.label ?? sheet.chosen;
  for (const label of labels) {
    const doubtful = (label.score ?? 1) < DOUBTFUL_SCORE;
    const ink = label === chosen ? INK.chosen : label.label === null ? INK.plain : doubtful ? INK.warn : INK.good;
    drawOutline(context, viewport, label, ink, { dash: doubtful || label.label === null ? [5, 3] : [] });
    drawName(context, viewport, label, `${label.label ?? "(ignored)"}${doubtful ? "?" : ""}`, ink);
  }
  if (!chosen) return;
  const arm = [fromRect(chosen, chosen.length / 2, 0), turnHandle(chosen)].map((px) => viewport.toScreen(px));
  stroke(context, arm, INK.chosen);
  dot(context, arm[1], 5, INK.chosen);
  for (const corner of corners(chosen)) dot(context, viewport.toScreen(corner), 4, INK.plain);
};

$("sheet-in").onclick = () => viewport.zoom(1.5, sheet.chosen && [sheet.chosen.x, sheet.chosen.y]);
$("sheet-out").onclick = () => viewport.zoom(1 / 1.5);
$("sheet-fit").onclick = () => viewport.fit();
onToggle($("draw"), () => sheet.choose(-1));

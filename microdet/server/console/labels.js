// Changes to one label. Each gives a new label, so that the old one serves for undo.
import { distance, fromRect, headingDeg, toRect } from "./shapes.js";

const MIN_SIDE_PX = 2;
const FACES = [null, "up", "down", "side"];
const wrapDeg = (angle) => ((angle % 360) + 540) % 360 - 180;

export const moved = (label, dx, dy) => ({ ...label, x: label.x + dx, y: label.y + dy });

export const turned = (label, byDeg) => ({
  ...label,
  angle_deg: wrapDeg((label.angle_deg ?? 0) + byDeg),
  cathode_deg: label.cathode_deg === null ? null : wrapDeg(label.cathode_deg + byDeg),
});

export const grown = (label, side, byPx) => ({ ...label, [side]: label[side] + byPx });

/** Between a corner that stays and one that is dragged. */
export function spanned(label, fixedPx, draggedPx) {
  const [[along0, across0], [along1, across1]] = [fixedPx, draggedPx].map((px) => toRect(label, px));
  const [x, y] = fromRect(label, (along0 + along1) / 2, (across0 + across1) / 2);
  return { ...label, x, y, length: Math.abs(along1 - along0), width: Math.abs(across1 - across0) };
}

/** From one end of a part to the other. Chips are about twice as long as they are wide. */
export const drawn = (name, from, to) => ({
  label: name, x: (from[0] + to[0]) / 2, y: (from[1] + to[1]) / 2,
  length: distance(from, to), width: distance(from, to) / 2, angle_deg: headingDeg(from, to),
  face: null, cathode_deg: null, score: null,
});

export const nextFace = (label) => ({ ...label, face: FACES[(FACES.indexOf(label.face) + 1) % FACES.length] });

/** One end, the other end, none. */
export function nextCathode(label) {
  const axis = (label.angle_deg ?? 0) + (label.width > label.length ? 90 : 0);
  if (label.cathode_deg === null) return { ...label, cathode_deg: wrapDeg(axis) };
  return { ...label, cathode_deg: Math.abs(wrapDeg(label.cathode_deg - axis)) < 90 ? wrapDeg(axis + 180) : null };
}

/** A person's label, with its centre in the picture and sides that can be seen. */
export const corrected = (label, [width, height]) => ({
  ...label,
  x: Math.min(Math.max(label.x, 0), width),
  y: Math.min(Math.max(label.y, 0), height),
  length: Math.max(label.length, MIN_SIDE_PX),
  width: Math.max(label.width, MIN_SIDE_PX),
  score: null,
});

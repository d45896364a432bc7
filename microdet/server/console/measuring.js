// Microns in a picture: positions, the scale bar and the ruler. Without a calibration they are in pixels.
import { fixed } from "./dom.js";
import { INK, caption, dot, stroke } from "./drawing.js";
import { distance } from "./shapes.js";

const BAR_ROOM = 150;

/** Interpolated in the picture's grid, which carries the whole calibration. */
export function toUm({ grid_um, size_wh }, px) {
  const cells = grid_um.length - 1;
  const [u, v] = px.map((value, axis) => value / size_wh[axis] * cells);
  const [column, row] = [u, v].map((value) => Math.min(Math.max(Math.floor(value), 0), cells - 1));
  const mix = (a, b, share) => a.map((value, axis) => value + (b[axis] - value) * share);
  const inRow = (points) => mix(points[column], points[column + 1], u - column);
  return mix(inRow(grid_um[row]), inRow(grid_um[row + 1]), v - row);
}

export function umPerPx(picture) {
  if (!picture?.grid_um) return null;
  const [x, y] = picture.size_wh.map((side) => side / 2);
  return distance(toUm(picture, [x - 0.5, y]), toUm(picture, [x + 0.5, y]));
}

export function positionText(picture, px) {
  if (!picture || !px || px.some((value, axis) => value < 0 || value > picture.size_wh[axis])) return "";
  const [x, y] = picture.grid_um ? toUm(picture, px) : px;
  return `x ${fixed(x, 1)}   y ${fixed(y, 1)} ${picture.grid_um ? "µm" : "px"}`;
}

export function lengthText(picture, ends) {
  if (!picture.grid_um) return fixed(distance(...ends), 1, " px");
  return fixed(distance(...ends.map((px) => toUm(picture, px))), 1, " µm");
}

export function drawRuler(context, viewport, picture, ends) {
  const [from, to] = ends.map((px) => viewport.toScreen(px));
  stroke(context, [from, to], INK.plain);
  for (const end of [from, to]) dot(context, end, 3, INK.plain);
  caption(context, [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2 - 4], lengthText(picture, ends), INK.plain);
}

export function drawScaleBar(context, viewport, picture) {
  const perScreen = (umPerPx(picture) ?? 1) / viewport.screenPerPx;
  const power = 10 ** Math.floor(Math.log10(BAR_ROOM * perScreen));
  const length = [5, 2, 1].map((digit) => digit * power).find((round) => round <= BAR_ROOM * perScreen) ?? power;
  const [left, right, y] = [22, 22 + length / perScreen, viewport.canvas.clientHeight - 18];
  context.fillStyle = `${INK.shade}d9`;
  context.beginPath();
  context.roundRect(left - 12, y - 26, right - left + 24, 34, 6);
  context.fill();
  stroke(context, [[left, y - 6], [left, y], [right, y], [right, y - 6]], INK.plain, { width: 2 });
  const text = `${Number(length.toPrecision(1))} ${picture.grid_um ? "µm" : "px"}`;
  caption(context, [(left + right) / 2, y - 3], text, INK.plain);
}

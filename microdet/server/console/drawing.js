// How parts, lines and captions look on a picture.
import { corners, fromRect } from "./shapes.js";

export const INK = { good: "#3dffb0", warn: "#ffb454", bad: "#ff6b6b", chosen: "#4cc9f0", plain: "#ffffff", shade: "#090c10" };
const FONT = `500 11px ${getComputedStyle(document.body).fontFamily}`;

/** With a dark edge, so that it shows on any background. */
export function stroke(context, points, colour, { closed = false, dash = [], width = 1.5 } = {}) {
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  if (closed) context.closePath();
  context.setLineDash(dash);
  for (const [strokeStyle, lineWidth] of [[`${INK.shade}80`, width + 1.5], [colour, width]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
  context.setLineDash([]);
}

export function dot(context, [x, y], radius, colour) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(context, { fillStyle: colour, strokeStyle: INK.shade, lineWidth: 1 }).fill();
  context.stroke();
}

/** Centred above the point. */
export function caption(context, [x, y], text, colour) {
  Object.assign(context, { font: FONT, textAlign: "center", fillStyle: `${INK.shade}cc` });
  const width = context.measureText(text).width + 8;
  context.beginPath();
  context.roundRect(x - width / 2, y - 18, width, 15, 3);
  context.fill();
  context.fillStyle = colour;
  context.fillText(text, x, y - 6.5);
}

export function drawOutline(context, viewport, rect, colour, style) {
  const onAxis = (along, angle_deg) => viewport.toScreen(fromRect({ ...rect, angle_deg }, along, 0));
  stroke(context, corners(rect).map((px) => viewport.toScreen(px)), colour, { closed: true, ...style });
  if (rect.angle_deg !== null) {
    stroke(context, [-0.5, 0.5].map((end) => onAxis(end * rect.length, rect.angle_deg)), colour, { width: 0.75 });
  }
  dot(context, viewport.toScreen([rect.x, rect.y]), 2, colour);
  if (rect.cathode_deg != null) {
    const [x, y] = onAxis(rect.length / 2, rect.cathode_deg);
    dot(context, [x, y], 5, INK.plain);
    context.fillStyle = INK.shade;
    context.fillRect(x - 3, y - 0.8, 6, 1.6);
  }
}

export function drawName(context, viewport, rect, text, colour) {
  const top = Math.min(...corners(rect).map(([, y]) => y));
  caption(context, viewport.toScreen([rect.x, top]), text, colour);
}

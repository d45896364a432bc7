// Turned rectangles {x, y, length, width, angle_deg}, with angles from +x towards +y.

export const headingDeg = ([x0, y0], [x1, y1]) => Math.atan2(y1 - y0, x1 - x0) * 180 / Math.PI;
export const distance = ([x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0);

const cosSin = (rect) => [Math.cos, Math.sin].map((of) => of((rect.angle_deg ?? 0) * Math.PI / 180));

/** The point that lies `along` the rectangle's axis and `across` it, from its centre. */
export function fromRect(rect, along, across) {
  const [cos, sin] = cosSin(rect);
  return [rect.x + along * cos - across * sin, rect.y + along * sin + across * cos];
}

export function toRect(rect, [x, y]) {
  const [cos, sin] = cosSin(rect);
  return [(x - rect.x) * cos + (y - rect.y) * sin, (y - rect.y) * cos - (x - rect.x) * sin];
}

export const corners = (rect) =>
  [[-1, -1], [1, -1], [1, 1], [-1, 1]].map(([along, across]) => fromRect(rect, along * rect.length / 2, across * rect.width / 2));

export function contains(rect, point) {
  const [along, across] = toRect(rect, point);
  return Math.abs(along) <= rect.length / 2 && Math.abs(across) <= rect.width / 2;
}

/** An `angle_deg` of null says that this is only an upright box. */
export const fromBox = ([left, top, right, bottom]) =>
  ({ x: (left + right) / 2, y: (top + bottom) / 2, length: right - left, width: bottom - top, angle_deg: null });

export const outlineOf = ({ px }) => (px.angle_deg === null || px.length === null ? fromBox(px.box) : px);

// Small line charts.
import { element } from "./dom.js";

const WIDTH = 160, LEFT = 24, TOP = 5, BOTTOM = 10;

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Both axes start at 0. Each of `lines` is {points, kind}, where a kind of "before" is dashed. */
export function chart(title, reading, lines, height) {
  const points = lines.flatMap((line) => line.points);
  const [right, top] = [0, 1].map((axis) => points.reduce((most, point) => Math.max(most, point[axis]), 0) || 1);
  const base = height - BOTTOM;
  const place = ([x, y]) => `${LEFT + x / right * (WIDTH - LEFT - 2)} ${base - y / top * (base - TOP)}`;
  const tick = (x, y, text, anchor = "end") => svg("text", { x, y, "text-anchor": anchor }, text);
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": title },
    svg("path", { class: "axes", d: `M${LEFT} ${TOP}V${base}H${WIDTH}` }),
    tick(LEFT - 4, TOP + 4, Number(top.toPrecision(2))),
    tick(LEFT - 4, base + 3, 0),
    tick(WIDTH, height - 1, right),
    ...lines.map(({ points, kind = "" }) => svg("path", { class: kind, d: `M${points.map(place).join("L")}h0` })),
  );
  return element("figure", {}, element("figcaption", {}, element("span", {}, title), element("b", {}, reading)), plot);
}

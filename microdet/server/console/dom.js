// Making and filling elements. Strings only ever become text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves the node alone if nothing changes, as most readings do from one frame to the next. */
export function setText(node, text, className = node.className) {
  if (node.textContent !== text) node.textContent = text;
  if (node.className !== className) node.className = className;
}

/** Fills `parent` with one `tag` for each `text` or `[text, className]`, reusing what is there. */
export function setChildren(parent, tag, items) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  items.forEach((item, index) => {
    const [text, className = ""] = [item].flat();
    setText(parent.children[index] ?? parent.appendChild(element(tag)), String(text), className);
  });
}

export function setRows(body, rows) {
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach((cells, index) => setChildren(body.rows[index] ?? body.insertRow(), "td", cells));
}

/** Marks one row as chosen, or with -1 none, and brings it into sight if that is news. */
export function setCurrentRow(body, chosen) {
  [...body.rows].forEach((row, index) => {
    if (row.ariaCurrent === String(index === chosen)) return;
    Object.assign(row, { ariaCurrent: index === chosen, tabIndex: 0 });
    if (index === chosen) row.scrollIntoView({ block: "nearest" });
  });
}

export function onRow(body, chosen) {
  const choose = (event) => chosen(event.target.closest("tr").sectionRowIndex);
  body.addEventListener("click", choose);
  body.addEventListener("keydown", (event) => event.key === "Enter" && choose(event));
}

export function setFacts(list, facts) {
  const fact = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  list.replaceChildren(...Object.entries(facts).map(fact));
}

/** `options` are `[value, text]`. An unchanged list is left alone, as it may be open. */
export function setOptions(select, options, chosen = select.value) {
  const signature = JSON.stringify(options);
  if (select.dataset.options !== signature) select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  select.dataset.options = signature;
  if (select.value !== chosen && options.some(([value]) => value === chosen)) select.value = chosen;
}

export const isPressed = (button) => button.ariaPressed === "true";

export function onToggle(button, changed) {
  button.addEventListener("click", () => {
    button.ariaPressed = !isPressed(button);
    changed(isPressed(button));
  });
}

export const fixed = (value, digits, unit = "") =>
  value == null ? "–" : value.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−") + unit;

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

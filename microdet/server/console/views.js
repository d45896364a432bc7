// Which view is shown. The address's fragment says so.

const links = [...document.querySelectorAll("nav a")];
const listeners = [];

export const view = () => (links.find((link) => link.hash === location.hash) ?? links[0]).hash.slice(1);
export const onView = (listener) => listeners.push(listener);

export function showView() {
  for (const link of links) link.ariaCurrent = link.hash === `#${view()}`;
  for (const part of document.querySelectorAll("[data-views]")) {
    part.hidden = !part.dataset.views.split(" ").includes(view());
  }
  for (const listener of listeners) listener(view());
}

// Text only ever enters the page through these, and so is never read as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function swatch(color) {
  const made = element("i", { className: "swatch" });
  made.style.background = color;
  return made;
}

export function fillLegend(list, classes, pictures) {
  const totals = new Map();
  for (const [name, share] of pictures.flatMap((one) => Object.entries(one.classes ?? {}))) {
    if (share >= 0.02) totals.set(name, (totals.get(name) ?? 0) + share);
  }
  const shown = classes.filter((one) => totals.has(one.name));
  shown.sort((one, other) => totals.get(other.name) - totals.get(one.name));
  list.replaceChildren(...shown.map((one) => element("li", {}, swatch(one.color), one.name)));
}

export const fileName = (path) => path.split(/[\\/]/).pop();

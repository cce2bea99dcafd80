// Everything reaches the page through setText, so that a server's text stays text.

export const find = (selector, within = document) => within.querySelector(selector);

// Leaves an unchanged element alone, which keeps the reader's selection.
export function setText(element, text, level) {
  if (element.textContent !== text) element.textContent = text;
  if (level) element.dataset.level = level;
}

// Gives one element for each item, made from the template, and reuses those already there.
export function fill(parent, template, items, show) {
  const model = find(template).content.firstElementChild;
  const present = [...parent.children].filter((child) => child.tagName === model.tagName);
  present.slice(items.length).forEach((child) => child.remove());
  items.forEach((item, i) => show(present[i] ?? parent.appendChild(model.cloneNode(true)), item));
}

export const number = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

export const rate = (n) => (n === undefined ? "–" : number(n));

export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export function bytes(n) {
  const power = [4, 3, 2, 1].find((power) => n >= 1024 ** power) ?? 0;
  return `${number(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

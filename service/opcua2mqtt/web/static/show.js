// Everything reaches the page through setText or setPath, so that a server's text stays text.

export const find = (selector, within = document) => within.querySelector(selector);

// Leaves an unchanged element alone, which keeps the reader's selection.
export function setText(element, text, level) {
  if (element.textContent !== text) element.textContent = text;
  if (level) element.dataset.level = level;
}

// For a name that should wrap after a slash, and not within a word.
export function setPath(element, text) {
  if (element.textContent === text) return;
  element.replaceChildren(...text.match(/[^/]*\/?/g).flatMap((part) => [part, document.createElement("wbr")]));
}

// Gives one element for each item, made from the template. An item keeps its element, and so its focus and whether it
// is open. `show` is also told whether the element is new.
export function fill(parent, template, items, keyOf, show) {
  const keys = items.map((item, place) => String(keyOf(item, place)));
  const wanted = new Set(keys);
  const present = new Map();
  for (const child of [...parent.children]) {
    if (wanted.delete(child.dataset.key)) present.set(child.dataset.key, child);
    else child.remove();
  }
  items.forEach((item, place) => {
    const known = present.get(keys[place]);
    const element = known ?? find(template).content.firstElementChild.cloneNode(true);
    element.dataset.key = keys[place];
    if (parent.children[place] !== element) parent.insertBefore(element, parent.children[place] ?? null);
    show(element, item, !known);
  });
}

// A list that opens. The bridge sends its length and its first lines.
export function showList(details, title, list) {
  details.hidden = !list.count;
  setText(find("summary", details), title);
  setText(find("pre", details), listed(list));
}

export function listed({ count, first }) {
  const left = count - first.length;
  return joined([...first, left && `and ${number(left)} more`], "\n");
}

// What is wrong now, or else what was wrong a short while ago.
export function showError(element, current, last) {
  const past = last ? `Last error, ${duration(last.age)} ago: ${last.text}` : "";
  setText(element, current || past, current ? "bad" : "none");
}

export const joined = (parts, between = " · ") => parts.filter(Boolean).join(between);

export const sum = (items, read) => items.reduce((total, item) => total + read(item), 0);

export const number = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export function bytes(n) {
  const power = [4, 3, 2, 1].find((power) => n >= 1024 ** power) ?? 0;
  return `${number(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// Text from a file only ever becomes a text node.

export const byId = (id) => document.getElementById(id);

export function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

export function withClass(name, node) {
  node.className = name;
  return node;
}

// A long name may break after any of its levels.
const breakable = (text) => text.split(/(?<=[./])/).flatMap((level) => [level, element("wbr")]);

export function tableRow(cells, tag = "td") {
  return element("tr", ...cells.map((cell) => element(tag, ...breakable(cell))));
}

export function byteSize(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${(count / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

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

export const button = (text, onclick) => Object.assign(element("button", text), { type: "button", onclick });
export const quiet = (...children) => withClass("quiet", element("span", ...children));
export const fillSelect = (select, pairs) => select.replaceChildren(...pairs.map(([text, value]) => new Option(text, value)));

// Moves the focus to a card and the view to its top, unless the user is typing.
export function reveal(card, isAskedFor = false) {
  card.hidden = false;
  if (!isAskedFor && document.activeElement.matches("input[type=text], input[type=search]")) return;
  card.querySelector("h2").focus({ preventScroll: true });
  card.scrollIntoView({ block: card.offsetHeight > innerHeight ? "start" : "nearest" });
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

export const saveAs = (href, download) => Object.assign(element("a"), { href, download }).click();

export function timeOf(text) {
  const moment = new Date(text), isToday = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
}

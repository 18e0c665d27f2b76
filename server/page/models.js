// The searchable list of known models.

import { byId, tableRow } from "./dom.js";

const MOST_ROWS = 100;
const plain = (text) => text.toLowerCase().replace(/[-_./]/g, "");

export const layoutLabel = (name, { judged }) => (judged ? name : `${name} (untested)`);

export function listModels({ architectures, catalogue }) {
  const named = Object.entries(architectures).map(([name, { about, model_types, layouts }]) => {
    const isJudged = Object.values(layouts).some(({ judged }) => judged);
    const labels = Object.entries(layouts).map(([layout, entry]) => layoutLabel(layout, entry));
    const cells = [`${name}: ${about}`, isJudged ? "tested by forward parity" : "untested", labels.join(", ")];
    return { cells, text: plain([name, about, ...model_types, ...Object.keys(layouts)].join(" ")) };
  });
  const byKinds = Object.entries(catalogue).flatMap(([library, { types }]) =>
    types.map((type) => ({ cells: [`${library}/${type}`, "known by layer kinds", "the source's"], text: plain(`${library} ${type}`) })),
  );
  const show = () => {
    const words = plain(byId("model").value).split(/\s+/);
    const found = [...named, ...byKinds].filter(({ text }) => words.every((word) => text.includes(word)));
    byId("models").replaceChildren(...found.slice(0, MOST_ROWS).map(({ cells }) => tableRow(cells)));
    byId("models-shown").textContent = `${Math.min(found.length, MOST_ROWS)} of ${found.length} models`;
  };
  byId("model").oninput = byId("known").ontoggle = show;
}

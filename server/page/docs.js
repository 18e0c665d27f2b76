import { byId, element, tableRow, withClass } from "./dom.js";

function table(head, rows) {
  const body = element("tbody", ...rows.map((row) => tableRow(row)));
  return withClass("scroll whole", element("div", element("table", element("thead", tableRow(head, "th")), body)));
}

function fieldRows({ properties, required = [] }) {
  return Object.entries(properties).map(([name, field]) => [
    name + (required.includes(name) ? " (required)" : ""),
    field.format === "binary" ? "file" : field.enum?.join(", ") ?? field.type ?? "",
    field.description ?? "",
  ]);
}

function card(title, about, ...tables) {
  const summary = element("summary", element("strong", title), ` ${about}`);
  return withClass("card", element("details", summary, ...tables));
}

const spec = await (await fetch("openapi.json")).json();
for (const [path, methods] of Object.entries(spec.paths)) {
  for (const [method, route] of Object.entries(methods)) {
    const form = route.requestBody?.content["multipart/form-data"].schema;
    const answers = Object.entries(route.responses).map(([status, { description }]) => [status, description]);
    const fields = form ? [table(["Field", "Type", "Meaning"], fieldRows(form))] : [];
    byId("routes").append(card(`${method.toUpperCase()} ${path}`, route.description, ...fields, table(["Status", "Meaning"], answers)));
  }
}
for (const [title, name] of [["A job", "JobView"], ["An error", "ProblemDocument"], ["A question", "Question"], ["A choice", "Choice"]]) {
  const { properties } = spec.components.schemas[name];
  byId("routes").append(card(title, "", table(["Field", "Type", "Meaning"], fieldRows({ properties }))));
}

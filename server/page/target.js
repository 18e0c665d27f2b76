// Step 2: what to make of one source. Nothing here carries over to the next.

import { Attachments } from "./attachments.js";
import { button, byId, element, fillSelect } from "./dom.js";
import { loadDraft, saveDraft } from "./drafts.js";
import { parseFlags } from "./inputs.js";
import { layoutLabel } from "./models.js";
import { PARTS } from "./parts.js";

const form = byId("target"), controls = form.elements;
const OPTIONS = ["to", "select", "layout", "dtype", "verify", "folder", "dequantize", "write_model"]; // each has a control
const CONTEXT_FILES = ["like", "mapping", "plan", "merge_lora"]; // these change what an answer means
const NO_PART_OF_A_PLAN = ["verify", "dry_run"];

export let target = null; // of the source that is shown

export function closeTarget() {
  target = null;
  form.hidden = true;
}

// `earlier` is a job of this source's, whose form stands in for a draft that this browser lacks.
export function openTarget(source, report, architectures, earlier, jobs) {
  const layouts = Object.entries(architectures[report.architecture]?.layouts ?? {});
  fillSelect(controls.layout, [["the usual one", ""], ...layouts.map(([name, entry]) => [layoutLabel(name, entry), name])]);
  const within = source.fields.select?.at(-1);
  const models = report.candidates.map((key) => [key, within ? `${within}/${key}` : key]);
  fillSelect(controls.select, models.length ? [...models, ...(within ? [] : [["all, as they are nested", "."]])] : [["", within ?? ""]]);
  byId("select-field").hidden = !models.length;
  byId("layout-field").hidden = !layouts.length;
  form.reset();
  target = new Target(source, loadDraft(source.id) ?? (earlier && draftOf(earlier, jobs)));
  form.hidden = false;
}

// A job does not say which of its fields were answers, and an answer as a flag would outlast its format.
function draftOf({ fields }, jobs) {
  const { action, reuse, dry_run, save_plan, ...options } = fields;
  const draft = { values: { verify: "", select: "" }, files: {}, answers: {}, flags: "" }, answers = [];
  for (const [name, values] of Object.entries(options)) {
    if (OPTIONS.includes(name)) draft.values[name] = values.at(-1);
    else answers.push(...values.map((value) => ({ subject: `--${name}`, label: value, options: [[name, value]] })));
  }
  for (const { id, name, holds } of jobs) {
    if (reuse.includes(id) && holds in PARTS) draft.files[holds] = { id, name };
  }
  draft.answers[contextOf(draft)] = answers;
  return draft;
}

// An answer such as "transpose" is wrong for another format, model or template. So each has its own.
const contextOf = ({ values, files }) =>
  JSON.stringify([values.to, values.select, ...CONTEXT_FILES.map((part) => files[part]?.id)]);

const valueOf = ({ type, checked, value }) => (type === "checkbox" ? (checked ? "true" : "") : value);

function setControl(name, value) {
  const control = controls[name];
  if (control.type === "checkbox") control.checked = value === "true";
  else {
    if (![...control.options].some((option) => option.value === value)) control.add(new Option(value, value));
    control.value = value;
    if (value && name === "layout") byId("layout-field").hidden = false;
  }
}

// The page has its own buttons for what these two flags do, and would take their jobs for conversions.
function typedFlags(text) {
  const pairs = parseFlags(text), buttons = { dry_run: "Review the plan", save_plan: "Save the plan" };
  for (const [name] of pairs) {
    const instead = buttons[name.replaceAll("-", "_")];
    if (instead) throw new Error(`Leave --${name} out of the flags. The button “${instead}” does that.`);
  }
  return pairs;
}

class Target {
  constructor(source, draft) {
    this.source = source;
    this.draft = draft ?? { values: {}, files: {}, answers: {}, flags: "" };
    for (const [name, value] of Object.entries(this.draft.values)) setControl(name, value);
    controls.flags.value = this.draft.flags;
    byId("more").open = Boolean(this.draft.flags || Object.keys(this.draft.files).length);
    this.attachments = new Attachments(this.draft.files, (part) => this.#attached(part));
    this.changed();
  }

  get answers() {
    return (this.draft.answers[contextOf(this.draft)] ??= []);
  }

  addAnswers(answers) {
    for (const answer of answers) {
      const [[name, value], ...more] = answer.options;
      if (OPTIONS.includes(name) && !more.length) setControl(name, value);
      else this.answers.push(answer);
    }
    this.changed();
  }

  // An upload may end when another source is already shown.
  #attached(part) {
    const format = part === "like" && this.draft.files.like?.format;
    if (format && format !== this.draft.values.to) Object.assign(this.draft.values, { to: format, layout: "" });
    if (part === "reference" && this.draft.files.reference) this.draft.values.verify = "true";
    if (target !== this) return saveDraft(this.source.id, this.draft);
    for (const name of ["to", "layout", "verify"]) setControl(name, this.draft.values[name]);
    this.changed();
  }

  changed() {
    this.draft.values = Object.fromEntries(OPTIONS.map((name) => [name, valueOf(controls[name])]));
    this.draft.flags = controls.flags.value;
    saveDraft(this.source.id, this.draft);
    const format = this.draft.files.like?.format, { to } = this.draft.values;
    byId("format-note").textContent = format && format !== to
      ? `The template is in the format ${format}. The weights will lie as they do in it, inside a ${to} output.` : "";
    this.#showAnswers();
    form.dispatchEvent(new Event("revised"));
  }

  #showAnswers() {
    const rows = this.answers.map((answer, at) => {
      const undo = button("Undo", () => {
        this.answers.splice(at, 1);
        this.changed();
        byId("review").focus();
      });
      undo.ariaLabel = `Undo the answer on ${answer.subject}`;
      return element("li", element("span", `${answer.subject}: `, element("strong", answer.label)), undo);
    });
    byId("answers").replaceChildren(...rows);
    byId("answered").hidden = !rows.length;
  }

  // The form of a conversion, as [name, text]. It throws if the flags cannot be read.
  fields() {
    const { values, files, flags } = this.draft;
    return [
      ...[this.source, ...Object.values(files)].map(({ id }) => ["reuse", id]),
      ...Object.entries(values).filter(([, value]) => value),
      ...this.answers.flatMap(({ options }) => options),
      ...typedFlags(flags),
    ];
  }

  // Whether a job was made with what the form now says. For a plan, checks do not count.
  describes(job) {
    const ignored = job.dry_run ? NO_PART_OF_A_PLAN : [];
    const text = (pairs) =>
      JSON.stringify(pairs.map(([name, value]) => [name.replaceAll("-", "_"), value]).filter(([name, value]) => value && !ignored.includes(name)).sort());
    try {
      return text(this.fields()) === text(Object.entries(job.fields).flatMap(([name, values]) => values.map((value) => [name, value])));
    } catch {
      return false; // the flags are half typed
    }
  }
}

form.addEventListener("input", ({ target: control }) => {
  if (control.name === "to") controls.layout.value = ""; // a layout is one framework's
  if (control.name) target?.changed();
});

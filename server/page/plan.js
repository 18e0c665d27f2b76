// Step 3: a dry run, with its questions or its table of tensors.

import { Card } from "./card.js";
import { byId, element, reveal, saveAs, tableRow, withClass } from "./dom.js";
import { call, deleteJob, followJob, isActive, startJob } from "./jobs.js";
import { target } from "./target.js";

const MOST_ROWS = 500;
const card = new Card("plan");
let shown, rows = [], isStarting = false, isSaving = false;

export function closePlan() {
  card.close();
  shown = undefined;
  markStale();
}

export function showPlan(started, isWanted = true) {
  shown = started;
  markStale();
  return card.show(async (signal) => {
    try {
      const { report } = await followJob(card.activity, started, "Planning", signal);
      showReport(report);
      if (isWanted) reveal(card.node);
    } finally {
      if (!signal.aborted) started.state = "ended";
    }
  }, target && answer);
}

export function answer(answers) {
  target.addAnswers(answers);
  review();
}

async function review() {
  const own = target, earlier = shown;
  if (isStarting) return;
  if (earlier && isActive(earlier) && own.describes(earlier)) return reveal(card.node, true);
  isStarting = true;
  try {
    if (!(await own.attachments.settled()) || own !== target) return;
    closePlan();
    const starting = startJob(card.activity, [...own.fields(), ["dry_run", "true"]]);
    reveal(card.node, true);
    const job = await starting;
    if (job && earlier && !isActive(earlier)) deleteJob(earlier.id); // the new plan takes its place
    if (own !== target) return;
    if (job) showPlan(job);
    else closePlan();
  } catch (error) {
    if (own === target) card.complain(error);
  } finally {
    isStarting = false;
  }
}

export function remarks({ warnings = [], notes = [], discarded = [], remarks = [] }) {
  const accepted = new Map(remarks.filter((remark) => remark.accepted).map(({ text, code }) => [text, `Accepted ${code}: ${text}`]));
  const lost = discarded.length ? [`Trained weights are left out: ${discarded.slice(0, 5).join(", ")}${discarded[5] ? " and more" : ""}.`] : [];
  const serious = [...accepted.values(), ...lost, ...warnings.filter((text) => !accepted.has(text))];
  return [...serious.map((text) => withClass("warning", element("li", text))), ...notes.map((text) => element("li", text))];
}

function showReport(report) {
  rows = [
    ...Object.entries(report.tensors).map(([name, step]) => [
      step.sources.join(", ") || "-", name, step.shape.join(" × ") || "scalar", step.operations.join(", ") || "copy",
    ]),
    ...Object.entries(report.dropped).map(([name, reason]) => [name, "-", "-", `dropped: ${reason}`]),
  ];
  const counts = Object.entries(report.counts).filter(([, count]) => count).map(([word, count]) => `${count} ${word}`);
  byId("plan-summary").textContent = `Mapping: ${report.mapping.description}. Tensors: ${counts.join(", ")}.`;
  byId("remarks").replaceChildren(...remarks(report));
  byId("search").value = "";
  showRows();
  card.body.hidden = false;
}

function showRows() {
  const wanted = byId("search").value.toLowerCase();
  const found = rows.filter((row) => row.some((cell) => cell.toLowerCase().includes(wanted)));
  byId("rows").replaceChildren(...found.slice(0, MOST_ROWS).map((row) => tableRow(row)));
  byId("shown").textContent = `${Math.min(found.length, MOST_ROWS)} of ${rows.length} rows`;
}

// A plan that the form no longer describes can be read, but neither converted nor answered.
function markStale() {
  byId("plan-actions").hidden = card.markStale(shown, target) || !target;
}

async function downloadPlan() {
  if (isSaving) return;
  isSaving = true;
  try {
    const started = await startJob(card.activity, [...target.fields(), ["dry_run", "true"], ["save_plan", "true"]]);
    if (!started) return;
    const { job, report } = await followJob(card.activity, started, "Saving the plan");
    const url = URL.createObjectURL(await call("GET", job.result, { type: "blob", seconds: 0 }));
    saveAs(url, `${report.destination.replace(/\/$/, "")}.plan.json`);
    deleteJob(job.id);
  } catch (error) {
    card.complain(error);
  } finally {
    isSaving = false;
  }
}

byId("target").addEventListener("submit", (event) => {
  event.preventDefault();
  review();
});
byId("target").addEventListener("revised", markStale);
byId("review-again").addEventListener("click", review);
byId("search").addEventListener("input", showRows);
byId("save-plan").addEventListener("click", downloadPlan);

// Shows the job that the address names, with its source, that source's plan and its result.

import { byId, fillSelect, reveal } from "./dom.js";
import { forgetDrafts } from "./drafts.js";
import { watchJobs } from "./job_list.js";
import { call, listJobs } from "./jobs.js";
import { listModels } from "./models.js";
import { closePlan, showPlan } from "./plan.js";
import { closeResult, resultHasGone, showResult, shownResult } from "./result.js";
import { showSession } from "./session.js";
import { closeSource, complainOfSource, showSource } from "./source.js";
import { closeTarget, openTarget, target } from "./target.js";

const SOURCE_HAS_GONE = "The source has expired, or was removed. Choose it again to convert it.";
let architectures, latestVisit;

function closeAll() {
  for (const close of [closeSource, closeTarget, closePlan, closeResult]) close();
}

// Gives the jobs that it found.
async function openAddress() {
  const visit = (latestVisit = {}), jobs = await listJobs();
  if (visit === latestVisit) showAddress(jobs);
  return jobs;
}

function showAddress(jobs) {
  const id = location.hash.match(/^#\/jobs\/(.+)/)?.[1];
  const job = jobs.find((own) => own.id === id);
  const source = job?.action === "inspect" ? job : jobs.find((own) => own.id === job?.source && own.action === "inspect");
  if (source && source.id === target?.source.id) return openJob(job);
  closeAll();
  if (id && !job) complainOfSource("There is no job at this address. It has expired or was removed, or it belongs to another token.");
  else if (source) openWithSource(job, source, jobs);
  else if (job) openJob(job);
}

function openJob(job) {
  if (job.action === "inspect" || job.action === "upload") return reveal(byId("source"), true);
  (job.dry_run ? showPlan : showResult)(job);
  reveal(byId(job.dry_run ? "plan" : "result"), true);
}

function openWithSource(job, source, jobs) {
  const own = jobs.filter((other) => other.source === source.id && other.action === "convert" && !other.fields.save_plan);
  const latest = (isPlan) => [...own, job].findLast((other) => other.action !== "inspect" && other.dry_run === isPlan);
  showSource(source, (read, report) => {
    openTarget(read, report, architectures, job === source ? own.at(-1) : job, jobs);
    const plan = latest(true), result = latest(false);
    if (plan) showPlan(plan, !result);
    if (result) openJob(result);
    if (!plan && !result) byId("to").focus();
  });
}

function noteWhatHasGone(jobs) {
  const hasGone = (job) => job && !jobs.some(({ id }) => id === job.id);
  if (hasGone(shownResult())) resultHasGone();
  if (!hasGone(target?.source)) return;
  for (const close of [closeSource, closeTarget, closePlan]) close();
  complainOfSource(SOURCE_HAS_GONE, false);
}

// A sign-in that had lapsed may be renewed with another token, whose owner must not see the last result.
async function hideOthersResult() {
  const shown = shownResult();
  if (shown && !(await listJobs()).some(({ id }) => id === shown.id)) closeResult();
}

async function start() {
  const session = await call("GET", "/session");
  const [{ formats }, mappings] = await Promise.all([call("GET", "/formats"), call("GET", "/mappings")]);
  architectures = mappings.architectures;
  listModels(mappings);
  fillSelect(byId("to"), formats.map(({ name }) => [name, name]));
  addEventListener("hashchange", openAddress);
  addEventListener("signedin", hideOthersResult);
  const jobs = await openAddress();
  forgetDrafts(jobs.map(({ id }) => id));
  showSession(session);
  watchJobs(noteWhatHasGone);
}

// The second click of a double click would land on whatever the first has put there, even Cancel.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button, a")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
start().catch((error) => (byId("notice").textContent = error.message));

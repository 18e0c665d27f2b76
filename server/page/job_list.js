// The user's jobs, newest first, each with its state and its expiry.

import { pause } from "./api.js";
import { button, byId, element, quiet, timeOf } from "./dom.js";
import { addressOf, deleteJob, isActive, jobEvents, listJobs, sourceName } from "./jobs.js";
import { PARTS } from "./parts.js";

const rows = new Map(); // by a job's id; they are changed in place, so that the focus stays

function titleOf(job) {
  const { action, name, fields, holds, dry_run, filename } = job, source = sourceName(job);
  if (action === "inspect") return `Source ${source}`;
  if (action === "upload") return `${PARTS[holds]?.title ?? "Upload"} ${name}`;
  if (action === "verify") return `Check of ${source}`;
  return `${dry_run ? "Plan" : "Conversion"} of ${source} to ${fields.to?.at(-1) ?? filename ?? "its target"}`;
}

function newRow(job) {
  const title = job.action === "upload" ? element("span") : Object.assign(element("a"), { href: addressOf(job) });
  const state = element("strong"), expiry = quiet();
  const end = button("", () => {
    byId("jobs-title").focus({ preventScroll: true });
    deleteJob(job.id);
  });
  const node = element("li", title, element("span", state, " ", expiry), end);
  const update = (now) => {
    title.textContent = titleOf(now);
    const isAsking = now.error?.questions.length;
    state.textContent = isAsking ? "has questions" : now.state;
    state.className = isAsking ? "warning" : { done: "passed", failed: "failed" }[now.state] ?? "";
    expiry.textContent = now.expires ? `expires at ${timeOf(now.expires)}` : `since ${timeOf(now.created)}`;
    end.textContent = isActive(now) ? "Cancel" : "Remove";
    end.ariaLabel = `${end.textContent}: ${title.textContent}`;
  };
  return { node, update };
}

function show(jobs) {
  const ids = new Set(jobs.map(({ id }) => id));
  for (const [id, { node }] of rows) {
    if (ids.has(id)) continue;
    node.remove();
    rows.delete(id);
  }
  for (const job of jobs) {
    if (!rows.has(job.id)) {
      rows.set(job.id, newRow(job));
      byId("job-rows").prepend(rows.get(job.id).node);
    }
    rows.get(job.id).update(job);
  }
  byId("jobs").hidden = !jobs.length;
}

// Never returns. `onList` gets the jobs, unless one was started or ended while they were on their way.
export async function watchJobs(onList) {
  for (;;) {
    let hasChanged = false;
    const stop = new AbortController();
    const change = new Promise((resolve) => jobEvents.addEventListener("change", resolve, { signal: stop.signal }));
    change.then(() => (hasChanged = true));
    const jobs = await listJobs().catch(() => null);
    if (jobs) show(jobs);
    if (jobs && !hasChanged) onList(jobs);
    await Promise.race([change, pause(jobs?.some(isActive) ? 1 : 5)]);
    stop.abort();
  }
}

// Starting and following jobs. No failed request ends one: only its Cancel button does.

import { Refusal, pause, send } from "./api.js";
import { byId, byteSize } from "./dom.js";
import { progressRow } from "./progress.js";
import { signIn } from "./session.js";

const MOST_UPLOADS = 5; // of the same files
const PATIENCE = 20; // seconds, for a small answer
const WORTH_REPEATING = [0, 401, 408, 429, 500, 502, 503, 504];

// It tells of "change" whenever this tab has started, ended or removed a job.
export const jobEvents = new EventTarget();
const changed = () => jobEvents.dispatchEvent(new Event("change"));

export const isActive = (job) => ["queued", "running"].includes(job.state);
export const sourceName = ({ name, fields }) => [name, ...(fields.select ?? [])].join(": ");
export const addressOf = (job) => `#/jobs/${job.id}`;

// Returns when a request that failed is worth sending again, and throws if it never is.
async function recover(error, attempt) {
  if (!WORTH_REPEATING.includes(error.status)) throw error;
  if (error.status === 401) return signIn();
  byId("notice").textContent = error.status === 429
    ? "The service's queue is full. Waiting for a place."
    : "The service does not answer. It keeps your jobs, and this page keeps trying.";
  await pause(Math.min(3, attempt / 4));
}

// For requests that do no harm if they arrive twice.
export async function call(method, path, options = {}) {
  for (let attempt = 1; ; attempt++) {
    try {
      const answer = await send(method, path, { seconds: PATIENCE * attempt, ...options });
      byId("notice").textContent = "";
      return answer;
    } catch (error) {
      await recover(error, attempt);
    }
  }
}

export const listJobs = async (signal) => (await call("GET", "/jobs", { signal })).jobs;

// What lies at a job's URL, or null once that has expired or was removed.
export async function fetchOrNull(path, options, method = "GET") {
  try {
    return await call(method, path, options);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

// Cancels a job that is active, and removes one that has ended.
export async function deleteJob(id) {
  await fetchOrNull(`/jobs/${id}`, {}, "DELETE");
  changed();
}

// Gives the accepted job, or null if the user cancelled. `fields` are [name, text], and `files` [part, path, file].
export async function startJob(place, fields, files = []) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const stop = new AbortController(), row = progressRow(place, () => stop.abort());
  const warn = (event) => event.preventDefault(); // leaving the page would end the upload
  if (files.length) addEventListener("beforeunload", warn);
  try {
    row.show("Starting");
    return await submit(key, fields, files, row, stop.signal);
  } catch (error) {
    if (error.status === 404) throw new Error("The source, or a file that was added to it, has expired. Choose it again.");
    if (!stop.signal.aborted) throw error;
    withKey(key).then((job) => job && deleteJob(job.id)); // it may have arrived all the same
    return null;
  } finally {
    removeEventListener("beforeunload", warn);
    row.close();
    changed();
  }
}

const withKey = async (key, signal) => (await listJobs(signal)).find((job) => job.key === key);

async function submit(key, fields, files, row, signal) {
  const body = new FormData(), size = files.reduce((sum, [, , file]) => sum + file.size, 0);
  for (const [name, text] of fields) body.append(name, text);
  for (const [part, path, file] of files) body.append(part, file, path);
  const onProgress = files.length && ((done, total) =>
    row.show(done < total ? `Uploading ${byteSize(size)}` : "Storing the upload", done, total));
  if (files.length) {
    const { max_upload } = await call("GET", "/session", { signal });
    if (size > max_upload) throw new Error(`That is ${byteSize(size)}, and this service takes at most ${byteSize(max_upload)}. The command has no such limit.`);
  }
  for (let attempt = 1; ; attempt++) {
    try {
      return await send("POST", "/jobs", { body, headers: { "Idempotency-Key": key }, onProgress, signal });
    } catch (error) {
      await recover(error, attempt);
      const accepted = await withKey(key, signal); // perhaps only the answer was lost
      if (accepted) return accepted;
      if ((files.length || error.status === 500) && attempt === MOST_UPLOADS) {
        throw new Error(`${error.message}\nIt was sent ${attempt} times. Check that the files have not moved or changed, and try again.`);
      }
    }
  }
}

// Gives the job once it has ended, with its report. `signal` stops only the watching.
export async function followJob(place, started, doing, signal) {
  const row = progressRow(place, () => deleteJob(started.id));
  signal?.addEventListener("abort", row.close);
  try {
    let job = started;
    for (let wait = 0.03; job && isActive(job); wait = Math.min(0.5, wait * 1.5)) {
      row.show(job.state === "queued" ? "Waiting in the queue" : doing, job.progress.done, job.progress.total);
      await pause(wait);
      job = await fetchOrNull(job.url, { signal });
    }
    const report = job?.report ? await fetchOrNull(job.report, { signal, seconds: 0 }) : undefined;
    signal?.throwIfAborted();
    if (!job || report === null) throw new Error("This job has expired, or was removed.");
    if (job.state === "cancelled") throw new Error("This job was cancelled.");
    if (job.error && !report) throw new Refusal(job.error);
    return { job, report };
  } finally {
    row.close();
    changed();
  }
}

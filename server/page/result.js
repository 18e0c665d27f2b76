// Step 4: the conversion, its verdict and its download.

import { Card } from "./card.js";
import { byId, byteSize, element, reveal, saveAs, timeOf, withClass } from "./dom.js";
import { addressOf, fetchOrNull, followJob, startJob } from "./jobs.js";
import { answer, remarks } from "./plan.js";
import { showParity } from "./plot.js";
import { target } from "./target.js";

const card = new Card("result");
const VERDICTS = {
  backward: "Verified: the converted model computes the same thing, and trains alike.",
  forward: "Verified: the converted model computes the same thing.",
  load: "Converted. Its framework loads the weights, but the model was not run.",
  weights: "Converted. The weights were checked, but the model was not run.",
};
let shown, isStarting = false;
let isGood = false; // the job is under way or has its download, so the same one again is needless

export function closeResult() {
  card.close();
  shown = undefined;
  isGood = false;
  markStale();
}

export const shownResult = () => shown;

export function showResult(started) {
  shown = started;
  isGood = true;
  markStale();
  const doing = started.action === "verify" ? "Verifying" : started.fields.verify ? "Converting and verifying" : "Converting";
  return card.show(async (signal) => {
    try {
      const { job, report } = await followJob(card.activity, started, `${doing} ${started.name}`, signal);
      shown = job;
      isGood = Boolean(job.result);
      showOutcome(job, report);
      reveal(card.node);
    } catch (error) {
      if (!signal.aborted) isGood = false;
      throw error;
    }
  }, target && answerAndClose);
}

function answerAndClose(answers) {
  closeResult();
  answer(answers);
}

async function convert() {
  const own = target;
  if (isStarting) return;
  if (isGood && own.describes(shown)) return reveal(card.node, true);
  isStarting = true;
  try {
    closeResult();
    const starting = startJob(card.activity, own.fields());
    reveal(card.node, true);
    const job = await starting;
    if (own !== target) return;
    if (!job) return closeResult();
    history.pushState(null, "", addressOf(job));
    showResult(job);
  } catch (error) {
    if (own === target) card.complain(error);
  } finally {
    isStarting = false;
  }
}

// The frameworks in which the two models ran, as their runners report them.
const frameworksOf = ({ source, target }) => [source?.framework, target?.framework];

function verdict(verification) {
  if (!verification) return ["not-run", "Converted, and not verified."];
  if (!verification.ok) return ["failed", "The check failed."];
  const level = Object.keys(VERDICTS).find((name) => verification.levels[name]?.status === "passed");
  const [from, to] = frameworksOf(verification.levels.forward);
  if (level === "forward" && from === to) return ["", `Converted. The two models agree, but both ran in ${to}, so no other framework has run the output.`];
  return [["forward", "backward"].includes(level) ? "passed" : "", VERDICTS[level] ?? "Converted, and not verified."];
}

function levelRow([name, { status, summary, findings }]) {
  const found = findings.slice(0, 5).map(({ tensor, problem, cause }) => element("li", `${tensor}: ${problem}.${cause ? ` Likely cause: ${cause}.` : ""}`));
  if (findings.length > 5) found.push(element("li", `And ${findings.length - 5} more.`));
  return element("li", withClass(status.replace(" ", "-"), element("strong", `${name}: ${status}`)), ` ${summary}`, element("ul", ...found));
}

function showOutcome(job, report) {
  const verification = job.action === "verify" ? report : report.verification;
  const [className, textContent] = verdict(verification);
  Object.assign(byId("verdict"), { className, textContent });
  Object.assign(byId("download"), { hidden: !job.result, href: `.${job.result}`, textContent: `Download ${job.filename} (${byteSize(job.progress.total)})` });
  byId("about-download").textContent = job.result ? `It is kept until ${timeOf(job.expires)}.`
    : job.action === "verify" ? ""
    : "There is no download, since an output that fails its check may hold wrong weights. What differs is listed below. Correct that and convert again.";
  const { text = "", lines = [] } = (job.result && report.verdict) || {};
  byId("loads").textContent = text + (lines.length ? ` ${job.filename.endsWith(".zip") ? "Unpack it, and load" : "Load"} it with:` : "");
  Object.assign(byId("loading"), { hidden: !lines.length, textContent: lines.join("\n") });
  byId("levels").replaceChildren(...Object.entries(verification?.levels ?? {}).map(levelRow), ...remarks({ ...report, notes: [] }));
  byId("command").textContent = job.command;
  byId("copy").textContent = "Copy command";
  card.body.hidden = false;
  showParity(byId("parity"), verification?.levels.forward?.layers ?? []);
}

function markStale() {
  card.markStale(shown, target);
}

// Called when the service no longer has the job that is shown.
export function resultHasGone() {
  isGood = false;
  if (card.body.hidden || byId("download").hidden) return;
  byId("download").hidden = true;
  byId("about-download").textContent = "This result has expired, or was removed. Convert again to get a new one.";
}

// A plain link would save the service's error as the file, so the job is asked for first.
async function download(event) {
  event.preventDefault();
  const job = shown;
  if (await fetchOrNull(job.url)) saveAs(`.${job.result}`, job.filename);
  else if (job === shown) resultHasGone();
}

async function copy() {
  getSelection().selectAllChildren(byId("command"));
  // The clipboard API exists only on loopback and over HTTPS.
  const copied = await navigator.clipboard?.writeText(byId("command").textContent).then(() => true, () => false);
  byId("copy").textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
}

byId("target").addEventListener("revised", markStale);
byId("convert").addEventListener("click", convert);
byId("download").addEventListener("click", download);
byId("copy").addEventListener("click", copy);

// Step 1: upload a checkpoint, and show what it holds.

import { Card } from "./card.js";
import { byId, byteSize, element } from "./dom.js";
import { NO_FILES, watchDrops, watchPicker } from "./inputs.js";
import { addressOf, followJob, sourceName, startJob } from "./jobs.js";

const card = new Card("source");
let latestStart;

export function closeSource() {
  card.clear();
}

export const complainOfSource = (text, reveals) => card.complain(new Error(text), undefined, reveals);

// Calls `onRead` with the job and its report, unless the source cannot be read.
export function showSource(started, onRead) {
  const readAgain = (answers) => inspect([["reuse", started.id], ...answers.flatMap(({ options }) => options)]);
  return card.show(async (signal) => {
    const { job, report } = await followJob(card.activity, started, `Reading ${started.name}`, signal);
    showFacts(job, report);
    onRead(job, report);
  }, readAgain);
}

function showFacts(job, report) {
  const facts = {
    Name: sourceName(job),
    Format: report.format,
    Architecture: report.architecture ? `${report.architecture} (${report.layout})` : "not in the registry",
    Tensors: Object.keys(report.tensors).length.toLocaleString("en"),
    Parameters: report.parameters.toLocaleString("en"),
    Size: byteSize(report.bytes),
  };
  card.body.replaceChildren(...Object.entries(facts).map(([term, fact]) => element("div", element("dt", term), element("dd", fact))));
  card.body.hidden = false;
}

// Of uploads that overlap, the last one is shown. The others are in the list of jobs.
async function inspect(fields, files) {
  const own = (latestStart = {});
  card.problem.replaceChildren();
  try {
    const job = await startJob(card.activity, [["action", "inspect"], ...fields], files);
    if (job && own === latestStart) location.hash = addressOf(job);
  } catch (error) {
    card.complain(error);
  }
}

function upload(files) {
  if (files.length) inspect([], files.map(([path, file]) => ["file", path, file]));
  else complainOfSource(NO_FILES);
}

for (const id of ["files", "folder"]) {
  byId(`pick-${id}`).addEventListener("click", () => byId(id).click());
  watchPicker(byId(id), upload);
}
watchDrops(document, byId("drop"), upload, complainOfSource);

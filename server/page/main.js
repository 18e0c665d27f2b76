import { Refusal, call, forget, runJob, useToken } from "./api.js";
import { byId, byteSize, element, tableRow, withClass } from "./dom.js";
import { droppedFiles, parseFlags, pickedFiles } from "./inputs.js";
import { layoutLabel, listModels } from "./models.js";
import { parityPlot } from "./plot.js";

const MOST_ROWS = 500;
let source, architectures = {}, planRows = [], running;

const hide = (...ids) => ids.forEach((id) => (byId(id).hidden = true));
const options = (select, pairs) => select.replaceChildren(...pairs.map(([text, value]) => new Option(text, value)));

function showProgress(doing, done, total) {
  byId("busy").hidden = false;
  byId("doing").textContent = doing;
  if (done < total) Object.assign(byId("progress"), { max: total, value: done });
  else byId("progress").removeAttribute("value");
}

// One thing runs at a time, and a new one cancels the old.
async function act(action) {
  running?.abort();
  const own = (running = new AbortController());
  hide("error");
  try {
    await action(own.signal);
  } catch (error) {
    if (own.signal.aborted) return;
    const isFirstVisit = error.status === 401 && byId("signing").hidden;
    if (error.status === 401) {
      byId("signing").hidden = false;
      byId("token").focus();
    }
    if (error.message.includes("--")) byId("more").open = true; // its answer is a flag
    Object.assign(byId("error"), { textContent: error.message, hidden: isFirstVisit });
  } finally {
    if (running === own) hide("busy");
  }
}

async function start() {
  const [formats, mappings] = await Promise.all([call("GET", "/formats"), call("GET", "/mappings")]);
  architectures = mappings.architectures;
  listModels(mappings);
  options(byId("to"), formats.formats.map(({ name }) => [name, name]));
  hide("signing");
}

async function inspect(files, signal) {
  if (!files.length) return;
  hide("facts", "target", "plan", "result");
  forget(source?.job);
  const form = new FormData();
  form.append("action", "inspect");
  for (const [path, file] of files) form.append("file", file, path);
  source = await runJob(form, "Reading", showProgress, signal);
  const { job, report } = source;
  if (job.error) throw new Refusal(job.error.status, job.error.detail);
  const facts = {
    Name: report.source || `${files.length} files`,
    Format: report.format,
    Architecture: report.architecture ? `${report.architecture} (${report.layout})` : "not in the registry",
    Tensors: Object.keys(report.tensors).length.toLocaleString("en"),
    Parameters: report.parameters.toLocaleString("en"),
    Size: byteSize(report.bytes),
  };
  byId("facts").replaceChildren(...Object.entries(facts).map(([term, fact]) => element("div", element("dt", term), element("dd", fact))));
  options(byId("select"), report.candidates.map((key) => [key, key]));
  byId("select-field").hidden = !report.candidates.length;
  offerLayouts();
  byId("facts").hidden = byId("target").hidden = false;
  byId("to").focus();
}

function offerLayouts() {
  const layouts = Object.entries(architectures[source.report.architecture]?.layouts ?? {});
  options(byId("layout"), [["the usual one", ""], ...layouts.map(([name, entry]) => [layoutLabel(name, entry), name])]);
  byId("layout-field").hidden = !layouts.length;
}

function order() {
  const form = new FormData(byId("target"));
  form.append("reuse", source.job.id);
  for (const [name, value] of parseFlags(byId("flags").value)) form.append(name, value);
  return form;
}

async function review(signal) {
  hide("plan", "result");
  const form = order();
  form.set("dry_run", "true");
  const { job, report } = await runJob(form, "Planning", showProgress, signal);
  forget(job);
  if (job.error) throw new Refusal(job.error.status, job.error.detail);
  planRows = [
    ...Object.entries(report.tensors).map(([name, step]) => [
      step.sources.join(", ") || "-", name, step.shape.join(" × ") || "scalar", step.operations.join(", ") || "copy",
    ]),
    ...Object.entries(report.dropped).map(([name, reason]) => [name, "-", "-", `dropped: ${reason}`]),
  ];
  const counts = Object.entries(report.counts).filter(([, count]) => count).map(([word, count]) => `${count} ${word}`);
  byId("plan-summary").textContent = `Mapping: ${report.mapping.description}. Tensors: ${counts.join(", ")}.`;
  byId("remarks").replaceChildren(
    ...report.warnings.map((text) => withClass("warning", element("li", text))),
    ...report.notes.map((text) => element("li", text)),
  );
  showRows();
  byId("plan").hidden = false;
  byId("plan-title").focus();
}

function showRows() {
  const wanted = byId("search").value.toLowerCase();
  const found = planRows.filter((row) => row.some((cell) => cell.toLowerCase().includes(wanted)));
  byId("rows").replaceChildren(...found.slice(0, MOST_ROWS).map((row) => tableRow(row)));
  byId("shown").textContent = `${Math.min(found.length, MOST_ROWS)} of ${planRows.length} rows`;
}

async function convert(signal) {
  hide("result");
  const doing = byId("verify").checked ? "Converting and verifying" : "Converting";
  const { job, report } = await runJob(order(), doing, showProgress, signal);
  if (!report) throw new Refusal(job.error?.status, job.error?.detail ?? "The job was cancelled.");
  const levels = report.verification?.levels ?? { verification: { status: "not run", summary: "it was not asked for", findings: [] } };
  byId("levels").replaceChildren(
    ...Object.entries(levels).map(([name, { status, summary, findings }]) => {
      const found = findings.slice(0, 5).map(({ tensor, problem }) => ` ${tensor}: ${problem}.`);
      return element("li", withClass(status.replace(" ", "-"), element("strong", `${name}: ${status}`)), ` ${summary}`, ...found);
    }),
  );
  Object.assign(byId("download"), { hidden: !job.result, href: `.${job.result}`, textContent: `Download ${job.filename} (${byteSize(job.progress.total)})` });
  byId("command").textContent = job.command;
  byId("copy").textContent = "Copy command";
  byId("result").hidden = false;
  const layers = levels.forward?.layers ?? [];
  byId("parity").hidden = !layers.length;
  byId("parity").replaceChildren(...(layers.length ? parityPlot(layers, byId("parity").clientWidth) : []));
  byId("result-title").focus();
}

async function copy() {
  getSelection().selectAllChildren(byId("command"));
  // The clipboard API exists only on loopback and over HTTPS.
  const copied = await navigator.clipboard?.writeText(byId("command").textContent).then(() => true, () => false);
  byId("copy").textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
}

function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act(action);
  });
}

for (const id of ["files", "folder"]) {
  byId(`pick-${id}`).addEventListener("click", () => byId(id).click());
  byId(id).addEventListener("change", ({ target }) => {
    const files = pickedFiles(target.files);
    target.value = ""; // so that the same file can be chosen again
    act((signal) => inspect(files, signal));
  });
}
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (event.target.type === "file") return;
    event.preventDefault();
    byId("drop").classList.toggle("over", name === "dragover");
    if (name !== "drop") return;
    const files = droppedFiles(event.dataTransfer);
    act(async (signal) => inspect(await files, signal));
  });
}
onSubmit("signing", () => {
  useToken(byId("token").value.trim());
  return start();
});
onSubmit("target", review);
byId("target").addEventListener("input", () => {
  running?.abort(); // what is shown, or on its way, is no longer what the form asks for
  hide("plan", "result");
});
byId("search").addEventListener("input", showRows);
byId("convert").addEventListener("click", () => act(convert));
byId("cancel").addEventListener("click", () => running.abort());
byId("copy").addEventListener("click", copy);
act(start);

// The files that go with a source: a template, an adapter and so on. Each is uploaded once, as a job.

import { button, byId, element, quiet, withClass } from "./dom.js";
import { watchDrops, watchPicker } from "./inputs.js";
import { deleteJob, followJob, startJob } from "./jobs.js";
import { PARTS } from "./parts.js";
import { problemView } from "./questions.js";

// The controls for one source. `files` is its draft's {part: {id, name, format}}, which they change.
export class Attachments {
  #busy = new Set();

  // `onChange` gets the part, after each change.
  constructor(files, onChange) {
    Object.assign(this, { files, onChange });
    const rare = Object.keys(PARTS).filter((part) => PARTS[part].isRare);
    byId("usual-files").replaceChildren(...Object.keys(PARTS).filter((part) => !rare.includes(part)).map((part) => this.#row(part)));
    byId("rare-files").replaceChildren(...rare.map((part) => this.#row(part)));
    byId("rare").open = rare.some((part) => files[part]);
  }

  // Resolves once no upload is under way: with false if one failed, or was cancelled.
  async settled() {
    return (await Promise.all(this.#busy)).every(Boolean);
  }

  #row(part) {
    const { title, about, takesFolder } = PARTS[part];
    const name = element("span"), status = element("div"), buttons = withClass("row", element("span"));
    const remove = Object.assign(button("Remove", () => detach()), { ariaLabel: `Remove the ${title.toLowerCase()}` });
    const refresh = () => {
      name.textContent = this.files[part] ? `: ${this.files[part].name}` : "";
      remove.hidden = !this.files[part];
    };
    const detach = () => {
      buttons.querySelector("button").focus();
      this.#replace(part, undefined);
      refresh();
    };
    const attach = (files) => {
      const work = this.#upload(part, files, status).finally(() => {
        this.#busy.delete(work);
        refresh();
      });
      this.#busy.add(work);
    };
    buttons.append(...picker(title, takesFolder ? "files" : "a file", attach));
    if (takesFolder) buttons.append(...picker(title, "a folder", attach));
    buttons.append(remove);
    refresh();
    const words = element("div", element("strong", title), name, element("br"), quiet(about));
    const row = element("li", words, buttons, status);
    watchDrops(row, row, attach, (text) => status.replaceChildren(...problemView(new Error(text))));
    return row;
  }

  async #upload(part, files, status) {
    status.replaceChildren();
    try {
      const started = await startJob(status, [["action", "upload"]], files.map(([path, file]) => [part, path, file]));
      if (!started) return false;
      const { job, report } = await followJob(status, started, "Reading");
      this.#replace(part, { id: job.id, name: job.name, format: report?.format });
      return true;
    } catch (error) {
      status.replaceChildren(...problemView(error));
      return false;
    }
  }

  // A conversion that is under way has its own copy of the earlier file.
  #replace(part, file) {
    if (this.files[part]) deleteJob(this.files[part].id);
    if (file) this.files[part] = file;
    else delete this.files[part];
    this.onChange(part);
  }
}

function picker(title, what, onPicked) {
  const input = Object.assign(element("input"), { type: "file", hidden: true, multiple: what === "files", webkitdirectory: what === "a folder" });
  watchPicker(input, (files) => files.length && onPicked(files));
  return [Object.assign(button(`Choose ${what}`, () => input.click()), { ariaLabel: `Choose ${what}: ${title}` }), input];
}

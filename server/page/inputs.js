// What the user hands over: dropped files and folders, and typed flags.

export const NO_FILES = "That folder holds no files.";

async function filesBelow(entry) {
  if (entry.isFile) return [[entry.fullPath, await new Promise((...ends) => entry.file(...ends))]];
  if (entry.name === ".git") return [];
  const reader = entry.createReader(), found = [];
  for (;;) {
    const entries = await new Promise((...ends) => reader.readEntries(...ends)); // a hundred at a time
    if (!entries.length) return found;
    found.push(...(await Promise.all(entries.map(filesBelow))).flat());
  }
}

const pickedFiles = (list) =>
  [...list].map((file) => [file.webkitRelativePath || file.name, file]).filter(([path]) => !path.includes("/.git/"));

// Calls `onPicked` with [path, file] pairs whenever files are chosen in an input.
export function watchPicker(input, onPicked) {
  input.addEventListener("change", () => {
    const files = pickedFiles(input.files);
    input.value = ""; // so that the same file can be chosen again
    onPicked(files);
  });
}

// Calls `onDropped` with [path, file] pairs for files that are dropped on `zone`, but on no zone inside it.
export function watchDrops(zone, highlighted, onDropped, onProblem) {
  for (const name of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation();
      highlighted.classList.toggle("over", name === "dragover");
      if (name !== "drop") return;
      droppedFiles(event.dataTransfer).then(
        (files) => (files.length ? onDropped(files) : onProblem(NO_FILES)),
        () => onProblem("The browser cannot read what was dropped. Choose it with a button."),
      );
    });
  }
}

async function droppedFiles(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  return entries.length ? (await Promise.all(entries.map(filesBelow))).flat() : pickedFiles(transfer.files);
}

// `--drop 'a b' --no-fold` as [["drop", "a b"], ["no-fold", "true"]].
export function parseFlags(text) {
  const words = (text.match(/(?:'[^']*'|"[^"]*"|\S)+/g) ?? []).map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
  const pairs = [];
  while (words.length) {
    const word = words.shift(), flag = word.match(/^--([^=]+)(?:=(.*))?$/);
    if (!flag) throw new Error(`'${word}' is not a flag. Write flags like --drop 'cls.*'.`);
    pairs.push([flag[1], flag[2] ?? (words.length && !words[0].startsWith("--") ? words.shift() : "true")]);
  }
  return pairs;
}

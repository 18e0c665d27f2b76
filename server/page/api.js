// Talks to the service. Paths are relative, so that the page also works below a proxy's prefix.

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

let token = sessionStorage.getItem("token") ?? "";

export function useToken(value) {
  token = value;
  sessionStorage.setItem("token", value);
  document.cookie = `weightferry_token=${encodeURIComponent(value)}; SameSite=Strict`;
}

// XMLHttpRequest, because fetch does not tell how far an upload has got.
export function call(method, path, { body, onProgress, signal } = {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, `.${path}`);
    request.responseType = "json";
    if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded, event.total);
    request.onload = () =>
      request.status < 400
        ? resolve(request.response)
        : reject(new Refusal(request.status, request.response?.detail ?? request.statusText));
    request.onerror = () => reject(new Refusal(0, "The service cannot be reached."));
    request.onabort = () => reject(signal.reason);
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

export function forget(job) {
  if (job) call("DELETE", job.url).catch(() => {}); // it expires anyway
}

// Resolves with the job once it has ended, and with its report if it has one.
export async function runJob(form, doing, show, signal) {
  const onProgress = (done, total) => show("Uploading", done, total);
  let job = await call("POST", "/jobs", { body: form, onProgress, signal });
  try {
    for (let pause = 30; ["queued", "running"].includes(job.state); pause = Math.min(500, pause * 1.5)) {
      show(job.state === "queued" ? "Waiting in the queue" : doing, job.progress.done, job.progress.total);
      await new Promise((resolve) => setTimeout(resolve, pause));
      job = await call("GET", job.url, { signal });
    }
    return { job, report: job.report && (await call("GET", job.report, { signal })) };
  } catch (error) {
    forget(job);
    throw error;
  }
}

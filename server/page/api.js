// One request to the service. Paths are relative, so that the page also works below a proxy's prefix.

// An answer other than success, with its problem document. The status 0 means that none came.
export class Refusal extends Error {
  constructor({ status, detail, questions = [] }) {
    super(detail);
    Object.assign(this, { status, questions });
  }
}

// XMLHttpRequest, because fetch does not tell how far an upload has got.
export function send(method, path, { body, headers = {}, onProgress, signal, seconds = 0, type = "json" } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest(), abort = () => request.abort();
    request.open(method, `.${path}`);
    Object.assign(request, { responseType: type, timeout: 1000 * seconds });
    for (const [name, value] of Object.entries({ "Weightferry-Page": "1", ...headers })) request.setRequestHeader(name, value);
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded, event.total);
    request.onload = () => {
      const { status, response } = request;
      if (status < 400) resolve(response);
      else reject(new Refusal({ detail: `The service answered with the status ${status}.`, ...response, status }));
    };
    request.onerror = request.ontimeout = () => reject(new Refusal({ status: 0, detail: "The service cannot be reached." }));
    request.onabort = () => reject(signal?.reason ?? new Refusal({ status: 0, detail: "The request was stopped." }));
    request.onloadend = () => signal?.removeEventListener("abort", abort);
    signal?.addEventListener("abort", abort);
    request.send(body);
  });
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

// Being signed in means that the browser has the service's cookie. All tabs and downloads share it.

import { send } from "./api.js";
import { byId } from "./dom.js";
import { forgetDrafts } from "./drafts.js";

const otherTabs = new BroadcastChannel(`weightferry ${location.pathname}`);
const waiting = [];
let isReady = false; // the page has all that it needs to take a file

// Asks for the token. What the page was doing goes on once it is given.
export function signIn() {
  if (!waiting.length) {
    showSigning(true);
    byId("token").focus();
  }
  return new Promise((resolve) => waiting.push(resolve));
}

export function showSession({ needs_token }) {
  isReady = true;
  byId("sign-out").hidden = !needs_token;
  byId("work").hidden = false;
}

function showSigning(isShown) {
  byId("signing").hidden = !isShown;
  byId("work").hidden = byId("sign-out").hidden = isShown || !isReady;
  byId("token").value = byId("signing-problem").textContent = "";
}

function signedIn() {
  if (!waiting.length) return;
  showSigning(false);
  for (const resolve of waiting.splice(0)) resolve();
  dispatchEvent(new Event("signedin"));
}

// A header holds bytes, so the token goes as UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

async function offerToken(event) {
  event.preventDefault();
  try {
    await send("POST", "/session", { headers: { Authorization: `Bearer ${asBytes(byId("token").value.trim())}` } });
  } catch ({ status }) {
    const isUnreachable = status === 0 || status >= 500;
    byId("signing-problem").textContent = isUnreachable
      ? "The service cannot be reached. Try again in a moment."
      : "The service does not know that token. Check it, or ask whoever runs the service.";
    return byId("token").select();
  }
  otherTabs.postMessage("signed in");
  signedIn();
}

// Loading anew leaves nothing of the jobs on the screen.
function signedOut() {
  byId("work").hidden = true; // the browser may be slow to load, and keeps this page for its Back button
  addEventListener("beforeunload", (event) => event.stopImmediatePropagation(), { capture: true });
  location.replace(location.pathname);
}

async function signOut() {
  try {
    await send("POST", "/sign-out", { seconds: 10 });
  } catch {
    byId("notice").textContent = "You are still signed in, since the service cannot be reached. Try again.";
    return;
  }
  forgetDrafts();
  otherTabs.postMessage("signed out");
  signedOut();
}

addEventListener("pageshow", ({ persisted }) => persisted && location.reload()); // it may have been signed out since
otherTabs.onmessage = ({ data }) => (data === "signed in" ? signedIn() : signedOut());
byId("signing").addEventListener("submit", offerToken);
byId("sign-out").addEventListener("click", signOut);

// What the user has chosen for each source. The browser keeps it, so that a reload loses nothing.

const PREFIX = `weightferry ${location.pathname} `;

export const loadDraft = (sourceId) => JSON.parse(localStorage.getItem(PREFIX + sourceId));
export const saveDraft = (sourceId, draft) => localStorage.setItem(PREFIX + sourceId, JSON.stringify(draft));

export function forgetDrafts(exceptIds = []) {
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith(PREFIX) && !exceptIds.includes(key.slice(PREFIX.length))) localStorage.removeItem(key);
  }
}

// A line that says what is going on, with its bar and its Cancel button.

import { button, element, withClass } from "./dom.js";

export function progressRow(place, cancel) {
  const text = Object.assign(element("span"), { role: "status" }), bar = element("progress");
  const row = withClass("row busy", element("div", text, bar, button("Cancel", cancel)));
  return {
    show(doing, done = 0, total = 0) {
      if (!row.isConnected) place.append(row);
      if (text.textContent !== doing) text.textContent = bar.ariaLabel = doing;
      if (done < total) Object.assign(bar, { max: total, value: done });
      else bar.removeAttribute("value");
    },
    close: () => row.remove(),
  };
}

// A step of the page. It shows one job at a time, and what went wrong with it.

import { byId, reveal } from "./dom.js";
import { problemView } from "./questions.js";

export class Card {
  #watching = new AbortController();

  constructor(id) {
    this.node = byId(id);
    this.activity = this.node.querySelector(".activity");
    this.problem = this.node.querySelector(".problem");
    this.body = this.node.querySelector(".body");
  }

  // Stops showing the job, which goes on. Gives the signal for whatever is shown next.
  clear() {
    this.#watching.abort();
    this.#watching = new AbortController();
    this.problem.replaceChildren();
    this.body.hidden = true;
    return this.#watching.signal;
  }

  close() {
    this.clear();
    this.node.hidden = true;
  }

  // Notes that the target no longer describes `job`, whose questions can then not be answered. Gives whether that is so.
  markStale(job, target) {
    const isStale = Boolean(job && target && !target.describes(job));
    byId(`${this.node.id}-stale`).hidden = !isStale;
    this.problem.disabled = isStale;
    return isStale;
  }

  // Runs `work(signal)` in place of what the card showed. `onAnswers` gets the answers to its questions.
  async show(work, onAnswers) {
    const signal = this.clear();
    this.node.hidden = false;
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) this.complain(error, onAnswers);
    }
  }

  complain(error, onAnswers, reveals = true) {
    this.problem.replaceChildren(...problemView(error, onAnswers));
    if (reveals) reveal(this.node);
  }
}

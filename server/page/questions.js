// An error, and its questions as rows of buttons.

import { button, element, quiet, withClass } from "./dom.js";
import { PARTS } from "./parts.js";

const alertOf = (className, text) => Object.assign(withClass(className, element("p", text)), { role: "alert" });

// The service tells a program how to send a file. A person has a control for it.
const forAPerson = (message) =>
  message.replace(/Send it[\w ]*, as in -F (\w+)=@FILE\./, (hint, part) => (PARTS[part] ? `Choose it under “${PARTS[part].title}”.` : hint));

// `onAnswers` is called with a list of {subject, label, options} once every question has one.
export function problemView({ message, questions = [] }, onAnswers) {
  const answerable = onAnswers ? questions.filter(({ choices }) => choices.length) : [];
  if (!answerable.length) return [alertOf("error", forAPerson(message))];
  const answers = new Map(), count = answerable.length;
  const summary = alertOf("asking", count > 1 ? `The files leave ${count} questions open. Answer each to go on.` : "The files leave a question open. Answer it to go on.");
  const rows = questions.map((question) =>
    questionRow(question, (answer) => {
      answers.set(question, answer);
      if (answers.size === count) onAnswers([...answers.values()]);
    }),
  );
  const whole = element("details", element("summary", "The whole message"), element("pre", message));
  return [summary, withClass("questions", element("ul", ...rows)), whole];
}

function questionRow({ subject, question, choices }, onAnswer) {
  const row = element("li", element("p", element("strong", subject), `: ${question}`));
  const choose = (pressed, label, options) => {
    for (const own of row.querySelectorAll("button")) own.ariaPressed = own === pressed;
    onAnswer({ subject, label, options });
  };
  const offered = choices.map((choice) => (choice.blank ? withBlank(choice, choose) : asButton(choice, choose)));
  row.append(withClass("choices", element("div", ...offered)));
  return row;
}

function choiceButton({ label, effect }, onclick) {
  const own = button("", onclick);
  own.append(element("strong", label), " ", quiet(effect));
  return Object.assign(own, { className: "choice", ariaPressed: false });
}

const asButton = (choice, choose) => choiceButton(choice, ({ currentTarget }) => choose(currentTarget, choice.label, choice.options));

// A choice with a value that only the user knows, such as a number of heads.
function withBlank(choice, choose) {
  const input = Object.assign(element("input"), { type: "text", required: true, pattern: ".*\\S.*", size: 6 });
  const own = Object.assign(choiceButton(choice), { type: "submit" });
  const form = element("form", element("label", choice.blank[0] + choice.blank.slice(1).toLowerCase(), input), own);
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = input.value.trim();
    choose(own, `${choice.label}: ${typed}`, choice.options.map(([name, value]) => [name, value.slice(0, -choice.blank.length) + typed]));
  };
  return form;
}

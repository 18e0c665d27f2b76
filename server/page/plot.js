// Each layer's error against its tolerance, on a logarithmic scale.

import { element } from "./dom.js";

const HEIGHT = 170, LEFT = 44, TOP = 8, BOTTOM = 8, LOWEST = -9;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// JSON has no infinity, so an error that is no number comes as text.
const isNumber = (value) => typeof value === "number";
const written = (value) => (isNumber(value) ? value.toExponential(1) : String(value));
const size = ({ error }) => (isNumber(error) ? error : Infinity);

// The largest error, among the layers that failed if any did.
function worstOf(layers) {
  const failed = layers.filter((layer) => !layer.ok);
  return (failed.length ? failed : layers).reduce((worst, layer) => (size(layer) > size(worst) ? layer : worst));
}

let resizing;

// Draws the plot into `figure`, and again whenever that changes its width.
export function showParity(figure, layers) {
  resizing?.disconnect();
  figure.hidden = !layers.length;
  if (!layers.length) return;
  const canvas = element("div");
  canvas.style.height = `${HEIGHT}px`;
  figure.replaceChildren(canvas, caption(layers));
  resizing = new ResizeObserver(() => canvas.clientWidth && canvas.replaceChildren(parityPlot(layers, canvas.clientWidth)));
  resizing.observe(canvas);
}

function caption(layers) {
  const worst = worstOf(layers), first = layers.find((layer) => !layer.ok);
  return element(
    "figcaption", "Each layer's error, in the order that they ran. The dashed line is the tolerance. The ring marks the worst layer, ",
    element("strong", worst.layer), `, with ${written(worst.error)} against ${written(worst.tolerance)}.`,
    ...(first && first !== worst ? [" The first to fail is ", element("strong", first.layer), "."] : []),
  );
}

function parityPlot(layers, width) {
  const power = (value) => (isNumber(value) ? Math.min(1, Math.max(LOWEST, Math.log10(value))) : 1);
  const highest = Math.ceil(Math.max(...layers.flatMap((layer) => [power(layer.error), power(layer.tolerance)]), LOWEST + 1));
  const x = (at) => LEFT + ((at + 0.5) * (width - LEFT)) / layers.length;
  const y = (own) => TOP + ((highest - own) * (HEIGHT - TOP - BOTTOM)) / (highest - LOWEST);
  const failed = layers.filter((layer) => !layer.ok).length;
  const label = `The error at each of ${layers.length} layers; ${failed} exceed their tolerance.`;
  const plot = shape("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": label });
  for (let own = highest; own >= LOWEST; own -= highest - LOWEST > 6 ? 2 : 1) {
    plot.append(shape("line", { x1: LEFT, x2: width, y1: y(own), y2: y(own), class: "grid" }));
    plot.append(shape("text", { x: LEFT - 6, y: y(own) + 4 }, `1e${own}`));
  }
  const limit = layers.map((layer, at) => `${x(at)},${y(power(layer.tolerance))}`).join(" ");
  plot.append(shape("polyline", { points: limit, class: "limit" }));
  layers.forEach((layer, at) => {
    const title = shape("title", {}, `${layer.layer}: ${written(layer.error)}`);
    plot.append(shape("circle", { cx: x(at), cy: y(power(layer.error)), r: 3.5, class: layer.ok ? "passed" : "failed" }, title));
  });
  const worst = worstOf(layers);
  plot.append(shape("circle", { cx: x(layers.indexOf(worst)), cy: y(power(worst.error)), r: 7, class: "worst" }));
  return plot;
}

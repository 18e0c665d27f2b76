// Each layer's error against its tolerance, on a logarithmic scale.

import { element } from "./dom.js";

const HEIGHT = 170, LEFT = 44, TOP = 8, BOTTOM = 8, LOWEST = -9;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function parityPlot(layers, width) {
  // JSON has no infinity, so that comes as text.
  const power = (value) => (typeof value === "number" ? Math.min(1, Math.max(LOWEST, Math.log10(value))) : 1);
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
    const title = shape("title", {}, `${layer.layer}: ${Number(layer.error).toExponential(1)}`);
    plot.append(shape("circle", { cx: x(at), cy: y(power(layer.error)), r: 3.5, class: layer.ok ? "passed" : "failed" }, title));
  });
  return [plot, element("figcaption", "Each layer's error, in the order that they ran. The dashed line is the tolerance.")];
}

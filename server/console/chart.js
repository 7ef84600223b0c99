// Bars or lines over one axis of labels.

import { box, fill, span } from "./dom.js";

const [WIDTH, LEFT, TOP, BOTTOM] = [1200, 56, 10, 24];
const MAX_LABELS = 10;
const MAX_LABEL_LENGTH = 19;
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {string} tag @param {object} attributes @param {...import("./dom.js").Content} content @returns {SVGElement} */
function shape(tag, attributes, ...content) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, content);
}

/** Round values that cover zero and all the data. @param {number[]} values @returns {number[]} */
function ticks(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (high - low || 4) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((factor) => factor * unit >= rough) ?? 10);
  const first = Math.floor(low / step);
  const steps = Math.max(1, Math.ceil(high / step) - first);
  return Array.from({ length: steps + 1 }, (_, at) => (first + at) * step);
}

/**
 * A value that is not a finite number is left out.
 * @param {{ labels: string[], series: { name: string, values: number[] }[], isLine?: boolean, height?: number }} data
 * @returns {HTMLElement}
 */
export function chart({ labels, series, isLine = false, height = 320 }) {
  const marks = ticks(series.flatMap(({ values }) => values.filter(Number.isFinite)));
  const slot = (WIDTH - LEFT) / labels.length;
  const x = (at) => LEFT + slot * (at + 0.5);
  const y = (value) => TOP + ((height - TOP - BOTTOM) * (marks.at(-1) - value)) / (marks.at(-1) - marks[0]);
  const grid = marks.map((mark) => [
    shape("line", { x1: LEFT, x2: WIDTH, y1: y(mark), y2: y(mark) }),
    shape("text", { x: LEFT - 8, y: y(mark) + 4, "text-anchor": "end" }, short.format(mark)),
  ]);
  const every = Math.ceil(labels.length / MAX_LABELS);
  const caption = (label, at) =>
    at % every === 0 && shape("text", { x: x(at), y: height - 6, "text-anchor": "middle" }, label.slice(0, MAX_LABEL_LENGTH));
  const draw = ({ name, values }, number) => {
    const points = [...values.entries()].filter(([, value]) => Number.isFinite(value));
    const width = Math.min(80, (slot * 0.8) / series.length);
    const bar = ([at, value]) => {
      const left = x(at) + width * (number - series.length / 2);
      const place = { x: left, width, y: y(Math.max(0, value)), height: Math.abs(y(value) - y(0)) };
      return shape("rect", place, shape("title", {}, `${labels[at]}: ${value.toLocaleString("en")} ${name}`));
    };
    const line = () => shape("polyline", { points: points.map(([at, value]) => `${x(at)},${y(value)}`).join(" ") });
    return shape("g", { class: `series-${number}` }, isLine ? line() : points.map(bar));
  };
  const names = series.map(({ name }) => name);
  const frame = { class: "chart", viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": names.join(", ") };
  const legend = box("row", names.map((name, number) => span(`series-${number}`, `■ ${name}`)));
  return box("", shape("svg", frame, grid, labels.map(caption), series.map(draw)), legend);
}

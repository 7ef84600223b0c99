// Builds elements. A string only ever becomes a text node, and the page's policy forbids anything else.

/** @typedef {Node | string | number | null | undefined | false | Content[]} Content */

/** @param {Content[]} content @returns {(Node | string)[]} */
const nodes = (content) =>
  content
    .flat(Infinity)
    .filter((part) => part !== null && part !== undefined && part !== false)
    .map((part) => (part instanceof Node ? part : String(part)));

/** @param {string} tag @param {object} properties @param {...Content} content @returns {HTMLElement} */
export function element(tag, properties, ...content) {
  return fill(Object.assign(document.createElement(tag), properties), content);
}

/** @template {Element} T @param {T} parent @param {...Content} content @returns {T} */
export function fill(parent, ...content) {
  parent.replaceChildren(...nodes(content));
  return parent;
}

/** @type {(className: string, ...content: Content[]) => HTMLElement} */
export const box = (className, ...content) => element("div", { className }, content);

/** @type {(className: string, ...content: Content[]) => HTMLElement} */
export const span = (className, ...content) => element("span", { className }, content);

/** @type {(title: string | null, ...content: Content[]) => HTMLElement} */
export const card = (title, ...content) => element("section", {}, title && element("h2", {}, title), content);

/** @type {(name: string, control: HTMLElement) => HTMLElement} */
export const field = (name, control) => element("label", {}, name, control);

/** @type {(state: string) => HTMLElement} */
export const badge = (state) => span(`badge ${state.toLowerCase()}`, state);

/** @type {(error: Error) => HTMLElement} */
export const problem = (error) => element("p", { className: "error", role: "alert" }, error.message);

/** @type {(parts: string[]) => string} */
export const address = (parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

/** @type {(text: string, ...parts: string[]) => HTMLElement} */
export const link = (text, ...parts) => element("a", { href: address(parts) }, text);

/** @type {(options: [string, string][]) => HTMLElement[]} */
export const choices = (options) => options.map(([value, name]) => element("option", { value }, name));

/** @type {(pairs: [string, Content][]) => HTMLElement} */
export const figures = (pairs) =>
  box("figures", pairs.map(([name, value]) => box("", element("b", {}, value), span("faint", name))));

/**
 * A button that is off while it acts, and shows a failure in `report`.
 * @param {string} name @param {Element} report @param {() => Promise<unknown>} act @param {string} className
 * @returns {HTMLElement}
 */
export function action(name, report, act, className = "") {
  const button = element("button", { type: "button", className }, name);
  button.onclick = async () => {
    button.disabled = true;
    fill(report);
    await act().catch((error) => fill(report, problem(error)).scrollIntoView({ block: "nearest" }));
    button.disabled = false;
  };
  return button;
}

/**
 * @template T
 * @param {[name: string, cell: (row: T) => Content, className?: string][]} columns @param {T[]} rows
 * @param {string} whenEmpty @returns {HTMLElement}
 */
export function table(columns, rows, whenEmpty = "No rows.") {
  if (rows.length === 0) return element("p", { className: "faint" }, whenEmpty);
  const head = element("tr", {}, columns.map(([name, , className = ""]) => element("th", { className }, name)));
  const line = (row) =>
    element("tr", {}, columns.map(([, cell, className = ""]) => element("td", { className }, cell(row))));
  return box("scroll", element("table", {}, element("thead", {}, head), element("tbody", {}, rows.map(line))));
}

/** @type {(text: string | null) => Content} */
export const orNull = (text) => text ?? span("null", "NULL");

/** @type {(text: string | number | null) => string} */
export const count = (text) => (text === null ? "" : Number(text).toLocaleString("en"));

/** @type {(rows: number) => string} */
export const rowCount = (rows) => `${count(rows)} ${rows === 1 ? "row" : "rows"}`;

/** @param {string | number | null} text @returns {string} */
export function size(text) {
  if (text === null) return "";
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, Number(text))) / 10));
  return `${(Number(text) / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

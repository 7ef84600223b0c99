// The SQL editor. Its session lasts as long as the tab, so USE and SET hold from one run to the next.

import { call, databases, events, quoteName } from "./api.js";
import { chart } from "./chart.js";
import { box, card, choices, count, element, fill, orNull, problem, rowCount, table } from "./dom.js";

/** @typedef {import("./api.js").Result} Result */

const SHOWN_ROWS = 1000;
const MAX_SERIES = 4;

const placeholder = "SELECT …   Ctrl-Enter runs the selection, or else everything.";
const text = element("textarea", { placeholder, spellcheck: false, ariaLabel: "SQL" });
const output = box("stack");
/** @type {{ keep_session: true, session: string | null, database: string | null }} */
const state = { keep_session: true, session: null, database: null };
/** What the user has chosen, which the session follows at the next run. @type {string | null} */
let chosenDatabase = null;

addEventListener("pagehide", () => state.session && call(["_sessions", state.session], { method: "DELETE", keepalive: true }));

/** Opens the editor on a statement, without running it. @param {string} database @param {string} sql @returns {void} */
export function draft(database, sql) {
  [chosenDatabase, text.value, location.hash] = [database, sql, "#/sql"];
}

/** The first column names the points, and the numbers among the others are drawn. @param {Result} result */
function plotted({ columns, rows }) {
  const numbers = [...columns.keys()].filter((at) => columns[at].kind === "number" && (at > 0 || columns.length === 1));
  const series = numbers.slice(0, MAX_SERIES).map((at) => ({ name: columns[at].name, values: rows.map((row) => parseFloat(row[at])) }));
  if (series.length === 0 || rows.length === 0) return box("faint", "A chart needs a column of labels, and then one of numbers.");
  const isLine = rows.length > 1 && (columns[0].kind === "time" || rows.length > 100);
  return chart({ labels: rows.map((row) => row[0] ?? "NULL"), series, isLine });
}

/** @param {Result} result @returns {HTMLElement} */
function resultCard(result) {
  const { columns, rows, done } = result;
  const outcome = columns.length ? rowCount(rows.length) : `OK, ${rowCount(done.rows)} affected`;
  const note = box("faint", done ? `${outcome} in ${done.milliseconds} ms ${done.info}` : `The first ${outcome}`);
  const warnings = (done?.warnings ?? []).map((warning) => box("warning", warning));
  if (columns.length === 0) return card(null, note, warnings);
  const grid = () => table(columns.map(({ name, kind }, at) => [name, (row) => orNull(row[at]), kind]), rows);
  const body = box("", grid());
  const tab = (name, draw) => element("button", { onclick: () => fill(body, draw()) }, name);
  return card(null, box("stack", box("row", tab("Table", grid), tab("Chart", () => plotted(result)), note), warnings, body));
}

/** @param {Result} result @returns {HTMLElement} */
function planCard({ rows }) {
  return card("Plan", element("pre", {}, rows.map((row) => row.join("\n")).join("\n")));
}

/** @param {string} sql @param {(result: Result) => HTMLElement | ""} show @param {AbortSignal} signal @returns {Promise<void>} */
async function run(sql, show, signal) {
  let [result, failure] = [{ columns: [], rows: [] }, null];
  for await (const event of events({ ...state, sql }, signal)) {
    if ("session" in event) state.session = event.session;
    if (event.end) state.database = event.end.database;
    if (event.error) failure = event.error;
    if (event.columns) result.columns = event.columns;
    if (event.rows) result.rows.push(...event.rows);
    if (result.rows.length > SHOWN_ROWS) {
      output.append(show({ ...result, rows: result.rows.slice(0, SHOWN_ROWS) }));
      return output.append(box("warning", `The script was stopped here, since the result has over ${count(SHOWN_ROWS)} rows.`));
    }
    if (event.done) {
      output.append(show({ ...result, done: event.done }));
      result = { columns: [], rows: [] };
    }
  }
  if (failure) throw new Error(`${failure.statement ? `Statement ${failure.statement}: ` : ""}${failure.message}`);
}

/** @param {HTMLElement} page @returns {Promise<void>} */
export async function editorPage(page) {
  const picker = element("select", { ariaLabel: "Database", onchange: () => (chosenDatabase = picker.value) });
  const listDatabases = async () => {
    const names = await databases();
    chosenDatabase ??= names.length === 1 ? names[0] : null;
    fill(picker, element("option", { value: "", disabled: true }, "No database"), choices(names.map((name) => [name, name])));
    picker.value = names.includes(chosenDatabase) ? chosenDatabase : "";
  };
  const stop = element("button", { disabled: true }, "Stop");
  const start = async (prefix, show) => {
    if (!stop.disabled) return;
    const [sql, stopper] = [text.value.slice(text.selectionStart, text.selectionEnd) || text.value, new AbortController()];
    [stop.disabled, stop.onclick] = [false, () => stopper.abort()];
    fill(output);
    try {
      if (picker.value && picker.value !== state.database) await run(`USE ${quoteName(picker.value)}`, () => "", stopper.signal);
      await run(prefix(sql), show, stopper.signal);
    } catch (error) {
      output.append(card(null, problem(stopper.signal.aborted ? new Error("Stopped.") : error)));
    }
    [stop.disabled, chosenDatabase] = [true, state.database];
    await listDatabases().catch(() => {});
  };
  const runIt = () => start((sql) => sql, resultCard);
  // A second statement would be run, and not explained.
  const explain = (sql) => {
    const solid = sql.replace(/'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|`[^`]*`|(--\s|#).*|\/\*[^]*?\*\//g, " ");
    if (/;\s*[^\s;]/.test(solid)) throw new Error("Select the one statement whose plan you want.");
    return `EXPLAIN ${sql}`;
  };
  text.onkeydown = (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && runIt());
  const buttons = [
    element("button", { className: "primary", onclick: runIt }, "Run"),
    element("button", { onclick: () => start(explain, planCard) }, "Plan"),
  ];
  await listDatabases();
  fill(page, card(null, box("stack", text, box("row", buttons, stop, picker))), output);
  text.focus();
}

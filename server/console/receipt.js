// One load: what arrived, what did not, and why.

import { quoteName, select } from "./api.js";
import { action, badge, box, card, count, element, figures, fill, link, size, span, table } from "./dom.js";
import { isRunning, stateOf } from "./jobs.js";

const POLL_MILLISECONDS = 1000;
/** What may stand beside a whole field, in CSV or JSON. */
const EDGE = /^$|[,;|\t"'\x01:[\]{} ]/;

/**
 * A receipt has the field's value and not its place. So if several fields have that value, each is marked as a maybe.
 * @param {import("./api.js").Row} sample @returns {import("./dom.js").Content}
 */
function marked({ raw_row: row, column_name: column, value }) {
  if (column === null) return element("mark", { title: "The row as a whole" }, row);
  const spellings = value === null ? ["\\N", "null", ""] : [value, value.replaceAll('"', '""'), JSON.stringify(value).slice(1, -1)];
  for (const text of spellings) {
    const edge = text === "" ? /^$|[,;|\t\x01]/ : EDGE;
    const isField = (at) => row.startsWith(text, at) && edge.test(row.charAt(at - 1)) && edge.test(row.charAt(at + text.length));
    const places = [];
    for (let at = 0; at <= row.length; at++) if (at >= (places.at(-1) ?? -Infinity) + text.length && isField(at)) places.push(at);
    if (places.length === 0) continue;
    const style = { className: places.length > 1 ? "perhaps" : "", title: column };
    const after = (number) => row.slice(places[number] + text.length, places[number + 1]);
    return [row.slice(0, places[0]), places.map((_, number) => [element("mark", style, text), after(number)])];
  }
  return row;
}

/** @param {string} database @param {string} label @returns {Promise<void>} */
export async function undo(database, label) {
  if (!confirm(`Undo the load ${label}? Its rows go, and those that it replaced come back.`)) return;
  await select(`UNDO LOAD ${quoteName(database)}.${quoteName(label)}`);
}

/** @param {HTMLElement} page @param {string} id @returns {Promise<void>} */
export async function receiptPage(page, id) {
  const ofJob = (name) => `SELECT * FROM information_schema.${name} WHERE job_id = ${BigInt(id)}`;
  const queries = [ofJob("loads"), `${ofJob("load_error_counts")} ORDER BY count DESC`, `${ofJob("load_errors")} ORDER BY file, line`];
  const [[job], counts, samples] = await select(queries.join(";"));
  if (!job) throw new Error("There is no such load. It may have expired, or be another user's.");

  const report = box("");
  const undoButton = action("Undo this load", report, () => undo(job.db_name, job.label).then(() => receiptPage(page, id)));
  const tables = job.table_name.split(",").map((name) => [link(`${job.db_name}.${name}`, "table", job.db_name, name), " "]);
  const changed = counts.filter((row) => row.action !== "REJECTED").reduce((sum, row) => sum + Number(row.count), 0);
  const totals = [
    ["rows loaded", count(job.sink_rows)],
    ["rows rejected", count(job.filtered_rows)],
    ["rows left out", count(job.unselected_rows)],
    ["values changed", count(changed)],
    ["read", size(job.scan_bytes)],
  ];
  const column = (row) => row.column_name ?? span("faint", "the whole row");
  const byColumn = [["Column", column], ["What happened", (row) => badge(row.action)], ["Times", (row) => count(row.count), "number"]];
  const examples = [
    ...(samples.some((row) => row.file !== samples[0].file) ? [["File", (row) => row.file]] : []),
    ["Line", (row) => row.line, "number"],
    ["Row", (row) => element("code", {}, marked(row))],
    ["Column", column],
    ["What happened", (row) => badge(row.action)],
    ["Why", (row) => row.reason],
  ];
  fill(
    page,
    box("row", element("h1", {}, job.label), badge(stateOf(job)), stateOf(job) === "FINISHED" && undoButton),
    card(
      null,
      report,
      element("p", {}, `${job.type} into `, tables, `by ${job.user} at ${job.create_time.slice(0, 19)}`),
      job.error_msg && element("p", { className: "error" }, job.error_msg.replace(/^type:\w+; msg:/, "")),
      figures(totals),
    ),
    !isRunning(job) && card("Rows that did not arrive whole", table(examples, samples, "There are none.")),
    counts.length > 0 && card("Exact counts", table(byColumn, counts)),
  );
  if (!isRunning(job)) return;
  await new Promise((done) => setTimeout(done, POLL_MILLISECONDS));
  if (page.isConnected) await receiptPage(page, id);
}

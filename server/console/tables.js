// The tables, and one table with its history.

import { quoteName, quoteText, select } from "./api.js";
import { action, box, card, count, element, figures, fill, link, orNull, size, span, table } from "./dom.js";
import { draft } from "./editor.js";
import { undo } from "./receipt.js";

/** @typedef {import("./api.js").Row} Row */

const SHOWN_VERSIONS = 200;
const TABLES = `SELECT table_schema, table_name, table_type, table_rows, data_length, update_time, table_comment
  FROM information_schema.tables`;

/** @param {HTMLElement} page @returns {Promise<void>} */
export async function tablesPage(page) {
  const [tables] = await select(`${TABLES} WHERE table_type != 'SYSTEM VIEW' ORDER BY 1, 2`);
  const name = (row) => link(row.table_name, "table", row.table_schema, row.table_name);
  const columns = [
    ["Database", (row) => row.table_schema],
    ["Table", (row) => [name(row), row.table_type === "VIEW" && span("faint", " view")]],
    ["Rows", (row) => count(row.table_rows), "number"],
    ["Size", (row) => size(row.data_length), "number"],
    ["Changed", (row) => row.update_time?.slice(0, 19), "time"],
    ["Comment", (row) => row.table_comment],
  ];
  fill(page, card("Tables", table(columns, tables, "There are no tables yet. Drop a file on this page to make one.")));
}

/**
 * @param {Row[]} versions @param {string} database @param {string} quoted @param {() => Promise<void>} reload
 * @returns {HTMLElement[]}
 */
function timeline(versions, database, quoted, reload) {
  const report = box("");
  const restore = async ({ version }) => {
    if (!confirm(`Make version ${version} the table's contents again? Later versions stay in its history.`)) return;
    await select(`RESTORE TABLE ${quoted} TO VERSION AS OF ${BigInt(version)}`);
  };
  const mayUndo = ({ label, operation, version }) =>
    label !== null && !operation.startsWith("UNDO") && !versions.some((later) => later.detail === `undoes version ${version}`);
  const entry = (made, at) => {
    const rows = [made.rowsadded > 0 && `+${count(made.rowsadded)}`, made.rowsremoved > 0 && `−${count(made.rowsremoved)}`];
    const change = rows.some(Boolean) && `${rows.filter(Boolean).join(" ")} rows`;
    const actions = span(
      "actions",
      mayUndo(made) && action("Undo", report, () => undo(database, made.label).then(reload)),
      at > 0 && action("Restore", report, () => restore(made).then(reload)),
    );
    const when = span("faint", `${made.time.slice(0, 19)}${made.user ? ` by ${made.user}` : ""}`);
    const parts = [`Version ${made.version}`, element("b", {}, made.operation), made.label, made.detail, change];
    return element("li", {}, parts.filter(Boolean).map((part) => span("", part)), when, actions);
  };
  return [report, element("ol", { className: "timeline" }, versions.map(entry))];
}

/** @param {HTMLElement} page @param {string} database @param {string} name @returns {Promise<void>} */
export async function tablePage(page, database, name) {
  const quoted = `${quoteName(database)}.${quoteName(name)}`;
  const chosen = `table_schema = ${quoteText(database)} AND table_name = ${quoteText(name)}`;
  const [columns, [facts]] = await select(`SHOW FULL COLUMNS FROM ${quoted}; ${TABLES} WHERE ${chosen}`);
  const query = element("button", { onclick: () => draft(database, `SELECT * FROM ${quoted} LIMIT 100;`) }, "Query it");
  const described = [
    ["Name", (row) => row.field],
    ["Type", (row) => row.type],
    ["Null", (row) => row.null],
    ["Key", (row) => row.key],
    ["Default", (row) => orNull(row.default)],
    ["Extra", (row) => row.extra],
    ["Comment", (row) => row.comment],
  ];
  const [heading, columnCard] = [box("row", element("h1", {}, `${database}.${name}`), query), card("Columns", table(described, columns))];
  if (facts?.table_type !== "BASE TABLE") return void fill(page, heading, columnCard);

  const [partitions] = await select(`SHOW PARTITIONS FROM ${quoted}`);
  const parted = [
    ["Name", (row) => row.partitionname],
    ["Range", (row) => row.range.replace(/types: \[[^\]]*\]; keys: \[(.*?)\]; /g, "$1")],
    ["Rows", (row) => count(row.rowcount), "number"],
    ["Size", (row) => size(row.datasize), "number"],
    ["Changed", (row) => row.visibleversiontime?.slice(0, 19), "time"],
  ];
  // A user who may only load the table may not read its history.
  const history = await select(`DESCRIBE HISTORY ${quoted} LIMIT ${SHOWN_VERSIONS}`).then(
    ([versions]) => timeline(versions, database, quoted, () => tablePage(page, database, name)),
    (error) => span("faint", error.message),
  );
  const totals = [["rows", count(facts.table_rows)], ["stored", size(facts.data_length)], ["columns", columns.length], ["partitions", partitions.length]];
  fill(page, heading, card(null, figures(totals)), card("History", history), columnCard, card("Partitions", table(parted, partitions)));
}

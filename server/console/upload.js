// Loading a file from the visitor's machine. The server surveys it, and the visitor sees the outcome before any change.

import { call, databases, quoteText, select } from "./api.js";
import { action, address, box, card, choices, element, field, fill, link, orNull, problem, rowCount, size, table } from "./dom.js";

/** The flags of `wharf load`, which the server's messages name. Without choices, a flag takes text. */
const FLAGS = [
  ["separator", [[",", "comma"], [";", "semicolon"], ["tab", "tab"], ["|", "bar"]]],
  ["header", [["true", "yes"], ["false", "no (--no-header)"]]],
  ["skip"],
  ["encoding"],
  ["null"],
  ["decimal", [["point", "point"], ["comma", "comma"]]],
  ["date-order", [["dmy", "day first"], ["mdy", "month first"], ["ymd", "year first"]]],
  ["format", ["csv", "json", "parquet", "orc"].map((name) => [name, name])],
  ["quote"],
  ["columns"],
  ["text"],
  ["ignore"],
];
/** These take names separated by commas, and give one option for each. */
const LISTS = new Map([["columns", "column"], ["text", "text"], ["ignore", "ignore"]]);

/** @type {File[]} */
let offered = [];

/** @param {File[]} files @returns {void} */
export function offer(files) {
  offered = files;
}

/** @param {[string, string]} flag @returns {string[][]} */
function optionsOf([name, value]) {
  if (value === "") return [];
  return LISTS.has(name) ? value.split(",").map((part) => [LISTS.get(name), part.trim()]) : [[name.replace("-", "_"), value]];
}

/** @param {File} file @param {[string, string]} place @param {{ create: string | null, plan: object }} survey @param {string[][]} extra */
async function load(file, [database, name], survey, extra) {
  if (survey.create) await select(survey.create);
  survey.create = null;
  const chosen = `table_schema = ${quoteText(database)} AND table_name = ${quoteText(name)}`;
  const [[{ table_id }]] = await select(`SELECT table_id FROM information_schema.tables_config WHERE ${chosen}`);
  const options = [...survey.plan.options, ...extra, ["label", `${survey.plan.label}_${table_id}`], ["timeout", "259200"]];
  const request = { method: "PUT", body: file, query: [["redirect", "false"]], options };
  return (await call([database, name, "_stream_load"], request)).json();
}

/** @param {File} file @param {[string, string]} place @param {object} survey @returns {HTMLElement[]} */
function preview(file, place, survey) {
  const { create, columns, plan } = survey;
  const types = new Map(columns);
  const heading = (target) => (target === null ? "(left out)" : [target, box("faint", types.get(target))]);
  const shown = plan.targets.map((target, at) => [heading(target), (row) => orNull(row[at] ?? null)]);
  const misfits = element("select", {}, choices([["null", "Load NULL in its place"], ["skip", "Leave its row out"], ["fail", "Load nothing"]]));
  const report = box("");
  const start = async () => {
    fill(report, element("progress", {}));
    const extra = [["strict_mode", `${misfits.value !== "null"}`], ["max_filter_ratio", misfits.value === "skip" ? "1" : "0"]];
    const receipt = await load(file, place, survey, extra);
    if (receipt.Status === "Success") return void (location.hash = address(["receipt", receipt.TxnId]));
    const id = receipt.ExistingJob?.TxnId ?? receipt.TxnId;
    const reason = receipt.ExistingJob ? "The table has had this file already, so nothing was added." : receipt.Message;
    fill(report, problem(new Error(reason)), id >= 0 && link("See the receipt", "receipt", id));
  };
  const notes = [size(file.size), plan.rows !== null && rowCount(plan.rows), ...plan.notes].filter(Boolean).join("; ");
  const button = action(create ? "Create the table and load" : "Load", report, start, "primary");
  return [
    card(file.name, box("faint", notes), table(shown, plan.first_rows)),
    card(
      create ? "A new table" : `Into ${place.join(".")}`,
      box("stack", create && element("pre", {}, create), box("row", field("If a value does not fit", misfits), button), report),
    ),
  ];
}

/** @param {HTMLElement} page @returns {Promise<void>} */
export async function uploadPage(page) {
  const [files, names] = [offered.splice(0), await databases()];
  const chooser = element("input", { type: "file" });
  chooser.onchange = () => {
    offer([...chooser.files]);
    uploadPage(page).catch((error) => fill(page, problem(error)));
  };
  const invitation = box("faint", "Drop a CSV, JSON, Parquet or ORC file anywhere on this page. Nothing changes until you say so.");
  const several = files.length > 1 && problem(new Error("Drop one file at a time. For many, use wharf load."));
  fill(page, card("Load a file", box("stack", invitation, several, chooser)));
  if (files.length !== 1) return;

  const [file] = files;
  const stem = file.name.split(".")[0].toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "_") || "data";
  const database = element("input", { name: "database", value: names[0] ?? "files", required: true });
  const name = element("input", { name: "table", value: stem, required: true });
  const control = ([flag, options]) =>
    options ? element("select", { name: flag }, choices([["", "as found"], ...options])) : element("input", { name: flag, size: 10 });
  const controls = FLAGS.map(control);
  const more = element("details", {}, element("summary", {}, "How to read the file"));
  more.append(box("row", controls.map((input) => field(`--${input.name}`, input))));
  const result = box("stack");
  let latest;
  const survey = async () => {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    const place = [database.value, name.value];
    const query = [["name", file.name], ...controls.map((input) => [input.name, input.value]).flatMap(optionsOf)];
    fill(result, element("progress", {}));
    try {
      if (place.includes("")) throw new Error("Name the database and the table.");
      const reply = await (await call([...place, "_survey"], { method: "PUT", body: file, query, signal })).json();
      if (reply.code !== 0) throw new Error(reply.data);
      fill(result, preview(file, place, reply.data));
    } catch (error) {
      if (signal.aborted) return;
      more.open = true;
      fill(result, card(file.name, problem(error)));
    }
  };
  const form = element("div", { className: "stack", onchange: survey }, box("row", field("Database", database), field("Table", name)), more);
  fill(page, card("Load a file", box("stack", box("row", element("b", {}, file.name), "or another:", chooser), form)), result);
  await survey();
}

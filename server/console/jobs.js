// Loads and exports, as they run.

import { databases, quoteName, quoteText, select } from "./api.js";
import { chart } from "./chart.js";
import { action, badge, box, card, count, element, figures, fill, link, problem, size, span, table } from "./dom.js";

/** @typedef {import("./api.js").Row} Row */

const SHOWN_JOBS = 100;
const [CHART_SECONDS, BAR_SECONDS] = [600, 5];
const POLL_MILLISECONDS = 1000;

const LOADS = `SELECT job_id, label, db_name, table_name, type, state, progress, scan_rows, sink_rows, filtered_rows,
    scan_bytes, changed_values, error_msg, create_time,
    unix_timestamp(coalesce(load_finish_time, now())) - unix_timestamp(load_start_time) AS seconds
  FROM information_schema.loads ORDER BY load_finish_time IS NULL DESC, job_id DESC LIMIT ${SHOWN_JOBS}`;
const WORK = `SELECT unix_timestamp(load_start_time) AS began, unix_timestamp(coalesce(load_finish_time, now())) AS ended,
    sum(scan_rows) AS scanned, sum(scan_bytes) AS bytes, count(*) AS loads
  FROM information_schema.loads
  WHERE load_start_time IS NOT NULL AND coalesce(load_finish_time, now()) > now() - INTERVAL ${CHART_SECONDS} SECOND
  GROUP BY 1, 2`;
const CLOCK = "SELECT unix_timestamp(now()) AS instant, time_to_sec(now()) AS of_day";

/** @type {(job: Row) => boolean} */
export const isRunning = (job) => !["FINISHED", "CANCELLED"].includes(job.state);

/** @type {(job: Row) => string} */
export const stateOf = (job) => (job.error_msg?.startsWith("type:UNDONE") ? "UNDONE" : job.state);

/** A Stream Load has no known size, so its bar has no value. @param {Row} job @returns {HTMLElement} */
function progress(job) {
  const value = Number(job.progress.match(/(\d+)%/)?.[1] ?? 0);
  return element("progress", value === 0 && job.state !== "PENDING" ? {} : { max: 100, value });
}

/** Each load's rows are spread evenly over the seconds that it ran. @param {Row[]} work @param {Row} clock */
function throughput(work, clock) {
  const bars = CHART_SECONDS / BAR_SECONDS;
  const start = (Math.floor(clock.instant / BAR_SECONDS) + 1 - bars) * BAR_SECONDS;
  const values = Array(bars).fill(0);
  for (const { began, ended, scanned } of work) {
    for (let second = Math.max(start, began); second <= Math.min(ended, clock.instant); second++) {
      values[Math.floor((second - start) / BAR_SECONDS)] += scanned / (ended - began + 1) / BAR_SECONDS;
    }
  }
  const timeOfDay = (at) => start + at * BAR_SECONDS - clock.instant + Number(clock.of_day);
  const labels = values.map((_, at) => new Date(timeOfDay(at) * 1000).toISOString().slice(11, 19));
  return chart({ labels, series: [{ name: "rows read per second", values: values.map(Math.round) }], height: 150 });
}

/** @param {Row[]} loads @param {HTMLElement} report @returns {HTMLElement} */
function loadTable(loads, report) {
  const cancel = (job) =>
    action("Cancel", report, () => select(`CANCEL LOAD FROM ${quoteName(job.db_name)} WHERE LABEL = ${quoteText(job.label)}`));
  const findings = (job) => [
    job.filtered_rows > 0 && box("error", `${count(job.filtered_rows)} rejected`),
    job.changed_values && box("warning", job.changed_values),
  ];
  const columns = [
    ["Label", (job) => link(job.label, "receipt", job.job_id)],
    ["Table", (job) => job.table_name.split(",").map((name) => box("", link(`${job.db_name}.${name}`, "table", job.db_name, name)))],
    ["Type", (job) => job.type],
    ["State", (job) => badge(stateOf(job))],
    ["Rows", (job) => count(isRunning(job) ? job.scan_rows : job.sink_rows), "number"],
    ["Read", (job) => size(job.scan_bytes), "number"],
    ["Submitted", (job) => job.create_time.slice(0, 19), "time"],
    ["Took", (job) => job.seconds && (job.seconds > 0 ? `${count(job.seconds)} s` : "<1 s"), "number"],
    ["", (job) => (isRunning(job) ? span("time", progress(job), " ", cancel(job)) : findings(job))],
  ];
  return table(columns, loads, "Nothing has been loaded yet. Drop a file on this page to begin.");
}

/** @param {Row[]} exports @param {HTMLElement} report @returns {HTMLElement} */
function exportTable(exports, report) {
  const cancel = (job) =>
    action("Cancel", report, () => select(`CANCEL EXPORT FROM ${quoteName(job.database)} WHERE QUERYID = ${quoteText(job.queryid)}`));
  const totals = (job) => (job.state === "FINISHED" ? JSON.parse(job.outfileinfo)[0][0] : { totalRows: null, fileSize: null });
  const failure = (job) => job.state === "CANCELLED" && span("error", job.errormsg);
  const columns = [
    ["Label", (job) => job.label],
    ["Database", (job) => job.database],
    ["To", (job) => job.path],
    ["State", (job) => badge(job.state)],
    ["Rows", (job) => count(totals(job).totalRows), "number"],
    ["Written", (job) => size(totals(job).fileSize), "number"],
    ["Submitted", (job) => job.createtime.slice(0, 19), "time"],
    ["", (job) => (isRunning(job) ? span("time", progress(job), " ", cancel(job)) : failure(job))],
  ];
  return table(columns, exports, "Nothing has been exported.");
}

/** @returns {Promise<{ loads: Row[], work: Row[], clock: Row, exports: Row[] }>} */
async function fetchJobs() {
  const names = await databases();
  const listings = names.map((name) => `SHOW EXPORT FROM ${quoteName(name)} ORDER BY JobId DESC LIMIT ${SHOWN_JOBS}`);
  const [loads, work, [clock], ...byDatabase] = await select([LOADS, WORK, CLOCK, ...listings].join(";"));
  const exports = byDatabase.flatMap((jobs, at) => jobs.map((job) => ({ ...job, database: names[at] })));
  return { loads, work, clock, exports: exports.sort((a, b) => b.jobid - a.jobid).slice(0, SHOWN_JOBS) };
}

/** @param {HTMLElement} page @returns {Promise<void>} */
export async function jobsPage(page) {
  const [report, trouble, summary, loadList, exportList] = Array.from({ length: 5 }, () => box(""));
  fill(page, card("The last ten minutes", trouble, summary), card("Loads", report, loadList), card("Exports", exportList));
  // Drawing a list anew would lose its scroll position, a selection, and a click that has begun.
  const drawn = new Map();
  const update = (list, jobs, draw) => {
    const [text, scrolled] = [JSON.stringify(jobs), list.firstChild?.scrollTop];
    if (drawn.get(list) === text || list.matches(":active")) return;
    drawn.set(list, text);
    fill(list, draw(jobs, report)).firstChild.scrollTop = scrolled;
  };
  const refresh = async () => {
    const { loads, work, clock, exports } = await fetchJobs();
    const total = (name) => work.reduce((sum, row) => sum + Number(row[name]), 0);
    const running = [...loads, ...exports].filter(isRunning).length;
    const totals = [["loads", count(total("loads"))], ["rows read", count(total("scanned"))], ["read", size(total("bytes"))]];
    fill(summary, figures([...totals, ["running now", running]]), throughput(work, clock));
    update(loadList, loads, loadTable);
    update(exportList, exports, exportTable);
    fill(trouble);
  };
  while (page.isConnected) {
    const started = performance.now();
    if (!document.hidden) await refresh().catch((error) => fill(trouble, problem(error)));
    // A server with very many jobs is asked less often.
    await new Promise((done) => setTimeout(done, Math.max(POLL_MILLISECONDS, 4 * (performance.now() - started))));
  }
}

// Calls to the server. The login lives only in this module, so the browser holds nothing that another site could use.

/**
 * @typedef {{ name: string, kind: "number" | "boolean" | "time" | "binary" | "text" }} Heading
 * @typedef {{ rows: number, info: string, warnings: string[], milliseconds: number }} Summary
 * @typedef {{ columns: Heading[], rows: (string | null)[][], done?: Summary }} Result
 * @typedef {Record<string, string | null>} Row
 */

let authorization = "";

/** A header holds bytes, and the server reads them as UTF-8. @type {(text: string) => string} */
const asBytes = (text) => Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");

/** @type {(name: string) => string} */
export const quoteName = (name) => `\`${name.replaceAll("`", "``")}\``;

/** @type {(text: string) => string} */
export const quoteText = (text) => `'${text.replaceAll("\\", "\\\\").replaceAll("'", "''")}'`;

/** @param {string} user @param {string} password @returns {Promise<void>} */
export async function signIn(user, password) {
  authorization = `Basic ${btoa(asBytes(`${user}:${password}`))}`;
  await select("");
}

/**
 * @param {string[]} path @param {RequestInit & { query?: string[][], options?: string[][] }} request
 * @returns {Promise<Response>}
 */
export async function call(path, { query = [], options = [], ...request }) {
  const url = new URL(`api/${path.map(encodeURIComponent).join("/")}`, location.href);
  url.search = new URLSearchParams(query);
  const headers = [...options.map(([name, value]) => [name, asBytes(value)]), ["authorization", authorization]];
  const response = await fetch(url, { ...request, headers, credentials: "omit", redirect: "error" }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer.");
  });
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw new Error(reply.Message ?? `The server answered ${response.status}.`);
}

/** Leaving the loop hangs up, which stops the statement. @param {object} script @param {AbortSignal} [signal] */
export async function* events(script, signal) {
  const response = await call(["sql"], { method: "POST", body: JSON.stringify(script), signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const event of lines.map((line) => JSON.parse(line))) {
        yield event;
        if (event.end) return;
      }
    }
    throw new Error("The reply broke off. What was running may have taken effect.");
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** Each statement's rows, by the names of their columns in lower case. @param {string} sql @returns {Promise<Row[][]>} */
export async function select(sql) {
  const results = [];
  let [names, rows] = [[], []];
  for await (const event of events({ sql })) {
    if (event.error) throw new Error(event.error.message);
    if (event.columns) names = event.columns.map((column) => column.name.toLowerCase());
    for (const row of event.rows ?? []) rows.push(Object.fromEntries(row.map((value, at) => [names[at], value])));
    if (event.done) results.push(rows.splice(0));
  }
  return results;
}

/** @returns {Promise<string[]>} */
export async function databases() {
  const [rows] = await select("SHOW DATABASES");
  return rows.map((row) => row.database).filter((name) => name !== "information_schema");
}

// Signing in, and choosing the page by the address.

import { signIn } from "./api.js";
import { box, card, element, field, fill, problem } from "./dom.js";
import { editorPage } from "./editor.js";
import { jobsPage } from "./jobs.js";
import { receiptPage } from "./receipt.js";
import { tablePage, tablesPage } from "./tables.js";
import { offer, uploadPage } from "./upload.js";

/**
 * Each page with its tab. It fills `page`, and stops once that has left the document.
 * @type {Map<string, [(page: HTMLElement, ...parts: string[]) => Promise<void>, string]>}
 */
const PAGES = new Map([
  ["jobs", [jobsPage, "jobs"]],
  ["receipt", [receiptPage, "jobs"]],
  ["tables", [tablesPage, "tables"]],
  ["table", [tablePage, "tables"]],
  ["sql", [editorPage, "sql"]],
  ["upload", [uploadPage, "upload"]],
]);
/** Only a user without a password is remembered, and only by this tab. */
const REMEMBERED = "wharf-user";

const [main, nav] = [document.querySelector("main"), document.querySelector("nav")];

/** @returns {Promise<void>} */
async function show() {
  const page = box("stack");
  fill(main, page);
  try {
    const [name, ...parts] = location.hash.slice(2).split("/").map(decodeURIComponent);
    const [build, tab] = PAGES.get(name) ?? PAGES.get("jobs");
    for (const anchor of nav.querySelectorAll("a")) anchor.ariaCurrent = anchor.hash === `#/${tab}` ? "page" : null;
    await build(page, ...parts);
  } catch (error) {
    page.append(problem(error));
  }
}

/** @param {string} user @param {string} password @returns {Promise<void>} */
async function enter(user, password) {
  await signIn(user, password);
  if (password === "") sessionStorage.setItem(REMEMBERED, user);
  fill(document.getElementById("user"), user);
  nav.hidden = false;
  window.onhashchange = show;
  show();
}

/** @returns {void} */
function askForLogin() {
  const user = element("input", { name: "user", value: "root", autocomplete: "username", required: true });
  const password = element("input", { name: "password", type: "password", autocomplete: "current-password" });
  const report = box("");
  const onsubmit = (event) => {
    event.preventDefault();
    enter(user.value, password.value).catch((error) => fill(report, problem(error)));
  };
  const button = element("button", { className: "primary" }, "Sign in");
  const hint = box("faint", "On a new server, root has no password.");
  const form = element("form", { className: "stack", onsubmit }, field("User", user), field("Password", password));
  form.append(button, hint, report);
  fill(main, box("sign-in", card("Sign in", form)));
  password.focus();
}

document.getElementById("sign-out").onclick = () => {
  sessionStorage.removeItem(REMEMBERED);
  location.reload();
};

document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  document.body.classList.remove("dropping");
  if (event.dataTransfer.files.length === 0) return;
  event.preventDefault();
  if (nav.hidden) return;
  offer([...event.dataTransfer.files]);
  if (location.hash === "#/upload") show();
  else location.hash = "#/upload";
};

const remembered = sessionStorage.getItem(REMEMBERED);
if (remembered === null) askForLogin();
else enter(remembered, "").catch(askForLogin);

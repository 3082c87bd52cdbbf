// Keeps a page live by asking for it again and changing only what differs. It polls, since a stream in every tab would
// use up the six connections that a browser allows to one host.

const HIDDEN_REFRESH_MS = 20_000;
const TIMEOUT_MS = 10_000;
const RESUBMIT_AFTER_MS = 5_000;

const screen = document.getElementById("screen");
const connection = document.getElementById("connection");

const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const keyOf = (node) => (isElement(node) ? `${node.nodeName}#${node.id || `.${node.classList[0]}`}` : node.nodeName);

function patchAttributes(element, model) {
  for (const name of new Set([...element.getAttributeNames(), ...model.getAttributeNames()])) {
    // Whether a fold is open is the reader's choice.
    if (name === "open") continue;
    const value = model.getAttribute(name);
    if (value === null) element.removeAttribute(name);
    else if (value !== element.getAttribute(name)) element.setAttribute(name, value);
  }
}

/** Removes a node, unless it is a form in use: that stays, with its buttons off. */
function retire(node) {
  const field =
    isElement(node) && node.matches("[data-draft]:is([open], :not(details))") && node.querySelector("textarea");
  if (!field || !(field.value || field === document.activeElement)) return node.remove();
  node.classList.add("closed");
  for (const button of node.querySelectorAll("button")) button.disabled = true;
}

function patchChildren(parent, model) {
  const spare = new Map();
  for (const node of parent.childNodes) spare.set(keyOf(node), [...(spare.get(keyOf(node)) ?? []), node]);
  const wanted = [...model.childNodes].map((next) => {
    const match = spare.get(keyOf(next))?.shift();
    return match ? patch(match, next) : next;
  });
  for (const node of [...spare.values()].flat()) retire(node);

  // Moving an element drops its focus and selection, so the rest is moved around those that are still in order.
  let cursor = parent.firstChild;
  for (const node of wanted) {
    const isAhead =
      node.parentNode === parent && cursor?.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (node === cursor || (isAhead && isElement(node))) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

function patch(node, model) {
  const isBeingSent = node.nodeName === "FORM" && node.querySelector(".working");
  if (node.isEqualNode(model) || node.nodeName === "TEXTAREA" || isBeingSent) return node;
  if (isElement(node)) {
    patchAttributes(node, model);
    patchChildren(node, model);
  } else {
    node.nodeValue = model.nodeValue;
  }
  return node;
}

let version = "";
let freshAt = new Date();

/** Brings the page up to date, or says why it could not. */
async function refresh() {
  const options = { headers: { "If-None-Match": version }, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(location.href, options);
  if (response.status === 401) return "Your sign-in has ended; reload to sign in.";
  if (response.status === 304) return null;
  if (!response.ok) return `The server answers ${response.status}; still trying.`;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  for (const id of ["screen", "identity"]) patch(document.getElementById(id), page.getElementById(id));
  version = response.headers.get("ETag") ?? "";
  return null;
}

/** Until the next refresh is due, or the reader comes back to the tab. */
const due = () =>
  new Promise((resolve) => {
    document.onvisibilitychange = resolve;
    setTimeout(resolve, document.hidden ? HIDDEN_REFRESH_MS : Number(screen.dataset.refreshMs));
  });

async function keepLive() {
  while (screen.dataset.refreshMs) {
    await due();
    const problem = await refresh().catch(() => "The server cannot be reached; still trying.");
    if (!problem) freshAt = new Date();
    const text = problem ? `Not updated since ${freshAt.toISOString().slice(11, 19)} UTC. ${problem}` : "";
    if (connection.textContent !== text) connection.textContent = text;
  }
}

// The server acts once whatever is sent, but the second click of a double click would be shown its refusal.
const justSent = new WeakSet();
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (justSent.has(form)) return event.preventDefault();
  justSent.add(form);
  setTimeout(() => justSent.delete(form), RESUBMIT_AFTER_MS);

  // An answer can take minutes, and a phone shows little sign of a page that is loading.
  if (form.method !== "post") return;
  event.submitter?.classList.add("working");
  const note = form.querySelector("[data-busy]");
  note?.replaceChildren(note.dataset.busy);
});

// The Back button brings a page back as it was left. The next refresh then mends the rest of its form.
addEventListener("pageshow", () => {
  for (const button of document.querySelectorAll(".working")) button.classList.remove("working");
  version = "";
});

// The server never sees a link's fragment, so it is added to the page that a sign-in leads on to.
const next = document.querySelector("form[action='./sign-in'] [name=next]");
if (next && !next.value.includes("#")) next.value += location.hash;
const signOn = document.getElementById("sign-on");
if (signOn && !signOn.href.includes("%23")) signOn.href += encodeURIComponent(location.hash);

keepLive();

// The page: signing in, the list of sessions, and the box to write in.

import { Socket } from "./socket.js";
import { element, Transcript } from "./transcript.js";

const MOST_SESSIONS = 50;

const byId = (id) => document.getElementById(id);
const socket = new Socket();
/** The session that is shown. While its history loads, new events wait in `early`. */
let shown;
let isAtEnd = true;

function newKey() {
  const random = crypto.getRandomValues(new BigUint64Array(1))[0];
  return `web-${random.toString(36)}`;
}

function goTo(key) {
  location.hash = new URLSearchParams({ session: key });
}

function show() {
  const key = new URLSearchParams(location.hash.slice(1)).get("session") ?? newKey();
  history.replaceState(null, "", `#${new URLSearchParams({ session: key })}`);
  const answer = (id, granted, text) => {
    byId("message").focus();
    socket.call(granted ? "exec.approve" : "exec.deny", { id, text }).catch(complain);
  };
  shown = { key, transcript: new Transcript(socket, answer), early: null, sent: [] };
  byId("log").replaceChildren(shown.transcript.root);
  isAtEnd = true;
  showMenu(false);
  refresh();
  if (socket.isOpen) catchUp().catch(complain);
}

/** Follows the session, and reads what was stored since it was last seen. */
async function catchUp() {
  const view = shown;
  view.early ??= [];
  await socket.call("connect", { follow: [view.key] });
  const { key, transcript } = view;
  const [{ events, running, approval }, { runs }] = await Promise.all([
    socket.call("sessions.get", { sessionKey: key, since: transcript.seq }),
    socket.call("cron.log").catch(() => ({ runs: [] })),
  ]);
  const time = (item) => Date.parse(item.ts ?? item.ended);
  const reminders = runs.filter((run) => run.parent === key && run.text).sort((a, b) => time(a) - time(b));
  for (const event of events) {
    while (reminders.length > 0 && time(reminders[0]) < time(event)) transcript.remind(reminders.shift());
    transcript.see(event);
  }
  for (const run of reminders) transcript.remind(run);
  transcript.isRunning = running;
  if (approval) transcript.ask(approval);
  for (const act of view.early ?? []) act();
  view.early = null;
  refresh();
  await listSessions();
}

async function listSessions() {
  const { sessions } = await socket.call("sessions.list", { limit: MOST_SESSIONS });
  const row = ({ name, prompt, updated, status }) => {
    const when = new Date(updated).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const detail = { ok: when, parked: "Waits for you" }[status] ?? `${when} · ${status}`;
    const href = `#${new URLSearchParams({ session: name })}`;
    const link = element("a", { href, title: name }, element("span", {}, prompt || name), element("small", {}, detail));
    if (name === shown.key) link.ariaCurrent = "page";
    return element("li", {}, link);
  };
  const focused = document.activeElement.href;
  byId("list").replaceChildren(...sessions.map(row));
  [...byId("list").querySelectorAll("a")].find((link) => link.href === focused)?.focus();
}

let listTimer = null;
/** A busy gateway ends many turns a second. */
function listSoon() {
  listTimer ??= setTimeout(
    () =>
      listSessions()
        .catch(complain)
        .finally(() => (listTimer = null)),
    1000,
  );
}

function refresh() {
  const { transcript, sent } = shown;
  const isBusy = transcript.isRunning || sent.length > 0;
  const cost = transcript.cost === null ? "" : ` · $${transcript.cost.toFixed(4)}`;
  byId("cost").textContent = transcript.tokens ? `${transcript.tokens.toLocaleString()} tokens${cost}` : "";
  byId("status").textContent = socket.isOpen ? (isBusy ? "Working…" : "") : "Connecting…";
  byId("stop").hidden = !isBusy;
  byId("scroller").ariaBusy = isBusy;
}

function complain(error) {
  // The header says so, and the socket comes back by itself.
  if (error.name !== "NetworkError") shown.transcript.note("error", error.message);
}

async function send(event) {
  event.preventDefault();
  const [view, box] = [shown, byId("message")];
  const message = box.value;
  if (!message.trim() || !socket.isOpen) return;
  box.value = "";
  if (message.trim() === "/stop") return stop();
  isAtEnd = true;
  // It stands here until the turn stores it, which may be after others.
  const waiting = element("p", { className: "user waiting" }, message);
  byId("log").append(waiting);
  view.sent.push(waiting);
  refresh();
  try {
    const { error, sessionKey } = await socket.call("chat.send", { message, sessionKey: view.key });
    // `/new` ends in another session.
    if (view === shown && sessionKey !== view.key) goTo(sessionKey);
    if (error && waiting.isConnected) box.value ||= message;
  } catch (error) {
    if (waiting.isConnected) box.value ||= message;
    complain(error);
  }
  waiting.remove();
  view.sent.splice(view.sent.indexOf(waiting), 1);
  refresh();
}

function stop() {
  socket.call("chat.abort", { sessionKey: shown.key }).catch(complain);
  byId("message").focus();
}

function showMenu(isOpen) {
  byId("menu").ariaExpanded = isOpen;
  document.body.classList.toggle("menu", isOpen);
}

/** Listens for the events of the session that is shown. */
function onShown(event, listener) {
  socket.on(event, (params) => {
    const { key, transcript, early } = shown;
    if (params.sessionKey !== key) return;
    if (early) early.push(() => listener(params, transcript, true));
    else listener(params, transcript, false);
    refresh();
  });
}

onShown("session.event", ({ event }, transcript) => {
  if (event.type === "user") shown.sent.find((it) => it.isConnected && it.textContent === event.text)?.remove();
  transcript.see(event);
});
// Text that came while the history loaded may be in it.
onShown("chat.stream", (params, transcript, isLate) => isLate || transcript.stream(params));
onShown("chat.message", (params, transcript, isLate) => {
  if (params.job) transcript.remind(params);
  else if (!isLate) transcript.say(params.text, shown.sent.find((it) => it.isConnected)?.textContent);
});
onShown("approval.request", (approval, transcript) => transcript.ask(approval));
onShown("chat.error", ({ error }, transcript) => {
  transcript.isRunning = false;
  transcript.fail(error);
});
onShown("session.end", show);
for (const event of ["session.start", "session.end", "chat.complete", "chat.error"]) socket.on(event, listSoon);
socket.on("open", () => catchUp().catch(complain));
socket.on("close", refresh);
socket.on("refused", () => {
  localStorage.removeItem("token");
  byId("refused").hidden = false;
  byId("login").showModal();
});

byId("login").onclose = () => {
  const token = byId("token").value.trim();
  if (!token) return byId("login").showModal();
  byId("token").value = "";
  localStorage.setItem("token", token);
  socket.open(token);
};
byId("composer").onsubmit = send;
byId("message").onkeydown = (event) =>
  event.key === "Enter" && !event.shiftKey && !event.isComposing ? send(event) : true;
byId("stop").onclick = stop;
byId("menu").onclick = () => showMenu(byId("menu").ariaExpanded !== "true");
byId("list").onclick = () => showMenu(false);
byId("new").onclick = () => {
  goTo(newKey());
  showMenu(false);
  byId("message").focus();
};
addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  if (byId("menu").ariaExpanded === "true") showMenu(false);
  else if (!byId("stop").hidden) stop();
});
addEventListener("hashchange", show);

// It keeps to the end of the conversation, unless the reader has scrolled up.
const scroller = byId("scroller");
let lastTop = 0;
scroller.onscroll = () => {
  const isNearEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  isAtEnd = isNearEnd || (isAtEnd && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
};
new ResizeObserver(() => isAtEnd && scroller.scrollTo(0, scroller.scrollHeight)).observe(byId("log"));

// A fragment reaches no server, and `show` takes the token out of the address.
const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) localStorage.setItem("token", given);
show();
byId("message").focus();
if (localStorage.getItem("token")) socket.open(localStorage.getItem("token"));
else byId("login").showModal();

// Draws a session as a fold over its events. Strings only ever become text nodes.

const REDRAW_MS = 50;
const CUT_SHORT = "The gateway went down in the middle of this turn.";

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Builds a node of `markdown.parse`. */
function build(node) {
  if (typeof node === "string") return node;
  const { tag, children, ...properties } = node;
  if (tag === "a") Object.assign(properties, { target: "_blank", rel: "noreferrer", title: node.href });
  const made = element(tag, properties);
  for (const child of children) made.append(build(child));
  return made;
}

/** Escapes what would reorder or hide part of a command. */
function visible(text) {
  return text.replace(/[^\P{C}\n\t]/gu, (hidden) => `\\u{${hidden.codePointAt(0).toString(16)}}`);
}

function describe(args) {
  if (typeof args !== "object" || !args) return String(args);
  const show = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const field = ([name, value]) => `${name}:${show(value).includes("\n") ? "\n" : " "}${show(value)}`;
  return visible(Object.entries(args).map(field).join("\n"));
}

function diff(patch) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const made = element("pre", { className: "diff" });
  for (const line of patch.trimEnd().split("\n")) {
    const kind = /^(---|\+\+\+) /.test(line) ? "hunk" : kinds[line[0]];
    made.append(element("span", { className: kind ?? "" }, `${line}\n`));
  }
  return made;
}

export class Transcript {
  root = element("div");
  /** The last stored event that it has seen. */
  seq = 0;
  tokens = 0;
  cost = null;
  isRunning = false;
  #socket;
  #answer;
  #calls = new Map();
  #reminders = new Set();
  /** The reply that is arriving. */
  #draft = null;
  #question = null;
  /** What the turn has shown as its answer or its failure. */
  #said = "";

  /** `answer(id, granted, text)` answers a parked call. */
  constructor(socket, answer) {
    this.#socket = socket;
    this.#answer = answer;
  }

  see(event) {
    if (event.seq <= this.seq) return;
    this.seq = event.seq;
    const call = this.#calls.get(event.id);
    switch (event.type) {
      case "turn":
        this.isRunning = true;
        this.#said = "";
        return this.#question?.remove();
      case "user":
        return this.note("user", event.text);
      case "thinking":
        return event.text && this.#add(this.#card("Thinking", "", event.text).details, this.#draft?.view);
      case "text":
        this.#said += event.text;
        this.#write(this.#draft ?? this.#reply(), event.text);
        this.#draft = null;
        return;
      case "tool_call":
        return this.#call(event);
      case "diff":
        return call?.details.after(diff(event.patch));
      case "tool_result":
        call?.details.append(element("pre", {}, event.output));
        return call && this.#mark(call, event.ok ? "done" : "failed");
      case "usage":
        this.tokens += event.input + event.output + event.cache_read + event.cache_write;
        if (event.cost !== null) this.cost += event.cost;
        return;
      case "compaction":
        return this.note("notice", "Earlier messages were summarised.");
      case "error":
        return event.exit && this.fail(event.class === "closed" ? CUT_SHORT : event.message);
      case "done":
        this.isRunning = false;
        this.#draft = null;
        return;
    }
  }

  stream({ delta, reset }) {
    this.#draft ??= this.#reply();
    this.#write(this.#draft, reset ? "" : this.#draft.text + delta);
  }

  /** Shows a reply that is in no transcript: a command's. */
  say(text, command) {
    if (!this.#said.endsWith(text)) {
      if (command) this.note("user", command);
      this.#write(this.#reply(), text);
    }
    this.#said = "";
  }

  /** Shows the end of a job that was scheduled in this session. */
  remind({ name, text, ended }) {
    if (this.#reminders.has(ended)) return;
    this.#reminders.add(ended);
    this.note("notice", `Scheduled: ${name}, ${new Date(ended).toLocaleString()}`);
    this.#write(this.#reply(), text);
  }

  fail(message) {
    if (this.#said !== message) this.note(message === "stopped" ? "notice" : "error", message);
    this.#said = message;
  }

  note(className, text) {
    return this.#add(element("p", { className }, text));
  }

  #add(node, before = null) {
    return this.root.insertBefore(node, before);
  }

  #reply() {
    return { view: this.#add(element("div", { className: "reply" })), text: "", isDrawing: false };
  }

  /** One request at a time, so a fast stream is drawn in fewer steps. */
  async #write(reply, text) {
    reply.text = text;
    if (reply.isDrawing) return;
    reply.isDrawing = true;
    for (let drawn; drawn !== reply.text; await new Promise((wake) => setTimeout(wake, REDRAW_MS))) {
      drawn = reply.text;
      const { nodes } = await this.#socket.call("markdown.parse", { text: drawn }).catch(() => ({ nodes: [drawn] }));
      reply.view.replaceChildren(build({ tag: "div", children: nodes }));
    }
    reply.isDrawing = false;
  }

  #card(title, subject, body) {
    const state = element("span", { className: "state" });
    const summary = element("summary", {}, element("b", {}, title), element("code", {}, subject), state);
    return { details: element("details", {}, summary, element("pre", {}, body)), state };
  }

  #call({ id, name, args }) {
    const subject = args?.command ?? args?.path ?? Object.values(args ?? {})[0] ?? "";
    const call = this.#card(name, visible(String(subject)), describe(args));
    this.#calls.set(id, call);
    this.#add(call.details);
    this.#mark(call, "pending");
  }

  #mark(call, state) {
    call.state.textContent = call.details.dataset.state = state;
  }

  /** Shows an `approval.request`. */
  ask({ id, toolName, args, reason }) {
    const label = "A reason or an answer";
    const words = element("input", { placeholder: `${label} (optional)`, ariaLabel: label });
    const button = (name, className, granted) =>
      element("button", { className, onclick: () => this.#answer(id, granted, words.value || undefined) }, name);
    this.#question?.remove();
    this.#question = element(
      "section",
      { className: "question", ariaLabel: "Approval" },
      element("pre", {}, describe(args)),
      element("p", {}, element("b", {}, `Allow ${toolName}? `), visible(reason)),
      element("div", {}, words, button("Deny", "", false), button("Approve", "primary", true)),
    );
    this.#add(this.#question);
  }
}

// JSON-RPC over the gateway's WebSocket, which is opened again whenever it closes.

const LONGEST_PAUSE_MS = 10_000;
const WRONG_TOKEN = 4401;

/** Dispatches `open`, `close`, `refused` (the token is wrong), and each event of the gateway. */
export class Socket extends EventTarget {
  #socket;
  #waiting = new Map();
  #lastId = 0;

  open(token, pause = 500) {
    this.#socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws`);
    this.#socket.onopen = () => {
      pause = 500;
      // In the address, the token would reach a proxy's log. A refusal closes the socket.
      this.call("connect", { token }).then(
        () => this.#tell("open"),
        () => {},
      );
    };
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = ({ code }) => {
      const lost = new DOMException("The connection was lost.", "NetworkError");
      for (const { reject } of this.#waiting.values()) reject(lost);
      this.#waiting.clear();
      this.#tell("close");
      if (code === WRONG_TOKEN) this.#tell("refused");
      else setTimeout(() => this.open(token, Math.min(pause * 2, LONGEST_PAUSE_MS)), pause);
    };
  }

  get isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  on(event, listener) {
    this.addEventListener(event, ({ detail }) => listener(detail));
  }

  call(method, params) {
    return new Promise((resolve, reject) => {
      if (!this.isOpen) throw new DOMException("Not connected.", "NetworkError");
      const id = ++this.#lastId;
      this.#waiting.set(id, { resolve, reject });
      this.#socket.send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    });
  }

  #receive({ id, method, params, result, error }) {
    if (method) return this.#tell(method, params);
    if (error) this.#waiting.get(id)?.reject(new Error(error.message));
    else this.#waiting.get(id)?.resolve(result);
    this.#waiting.delete(id);
  }

  #tell(event, detail) {
    this.dispatchEvent(new CustomEvent(event, { detail }));
  }
}

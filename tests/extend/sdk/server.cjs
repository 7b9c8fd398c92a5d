// A server on the official TypeScript SDK: on stdio, or on HTTP with `stream` or `json` replies.
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const http = require("node:http");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { EmptyResultSchema } = require("@modelcontextprotocol/sdk/types.js");
const { z } = require("zod");

const reply = process.argv[2];
const say = (text) => ({ content: [{ type: "text", text }] });

function makeServer() {
  const server = new McpServer({ name: "typescript", version: "1" });
  let calls = 0;
  server.registerTool("text.shout", { inputSchema: { text: z.string() } }, ({ text }) => say(text.toUpperCase()));
  server.registerTool("count", {}, async ({ sendRequest }) => {
    // A reply that is one JSON document has no room for a request.
    if (reply !== "json") await sendRequest({ method: "ping" }, EmptyResultSchema);
    return say(`call ${++calls} in a session`);
  });
  server.registerTool("fail", {}, () => {
    throw new Error("out of paper");
  });
  server.registerTool("picture", {}, () => ({
    content: [{ type: "image", mimeType: "image/png", data: fs.readFileSync(`${__dirname}/dot.png`, "base64") }],
  }));
  return server;
}

const sessions = new Map();

async function handle(request, response) {
  let transport = sessions.get(request.headers["mcp-session-id"]);
  if (!transport) {
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      enableJsonResponse: reply === "json",
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await makeServer().connect(transport);
  }
  await transport.handleRequest(request, response);
}

if (reply) {
  const listener = http.createServer(handle);
  listener.listen(0, "127.0.0.1", () => fs.writeFileSync("port", `${listener.address().port}\n`));
} else {
  makeServer().connect(new StdioServerTransport());
}

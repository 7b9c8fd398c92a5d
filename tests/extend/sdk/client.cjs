// Calls `tc-mcp serve` with the official TypeScript SDK.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const calls = require("./calls.json");

async function main() {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: "tc-mcp", args: ["serve"], env: process.env }));
  await client.ping();
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const results = [];
  for (const [name, args] of calls) results.push(await client.callTool({ name, arguments: args }));
  console.log(JSON.stringify({ server: client.getServerVersion().name, tools, results }));
  await client.close();
}

main();

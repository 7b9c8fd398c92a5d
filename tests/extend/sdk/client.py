"""Calls `tc-mcp serve` with the official Python SDK, once in each era."""

import asyncio
import json
import os
from pathlib import Path

from mcp import Client, StdioServerParameters

CALLS = json.loads(Path(__file__).with_name("calls.json").read_text())


async def use(mode: str) -> None:
    server = StdioServerParameters(command="tc-mcp", args=["serve"], env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        listed = await client.list_tools()
        results = [await client.call_tool(name, arguments) for name, arguments in CALLS]
        seen = {
            "revision": client.protocol_version,
            "tools": [tool.name for tool in listed.tools],
            "results": [result.model_dump(by_alias=True, mode="json") for result in results],
        }
        print(json.dumps(seen))


asyncio.run(use("auto"))
asyncio.run(use("legacy"))

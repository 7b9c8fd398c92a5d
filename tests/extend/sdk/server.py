"""A server on the official Python SDK: on stdio, or with an argument on HTTP."""

import itertools
import socket
import sys
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

server = MCPServer("python")
calls = itertools.count(1)


@server.tool(name="text.shout")
def shout(text: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Text"})]) -> str:
    return text.upper()


@server.tool()
async def count(ctx: Context) -> str:
    await ctx.report_progress(1, 2)
    return f"call {next(calls)} in {ctx.request_context.protocol_version}"


@server.tool()
def fail() -> str:
    raise ToolError("out of paper")


@server.tool()
def picture() -> Image:
    return Image(path=Path(__file__).with_name("dot.png"))


if len(sys.argv) == 1:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    Path("port").write_text(f"{listener.getsockname()[1]}\n")
    uvicorn.Server(uvicorn.Config(server.streamable_http_app())).run([listener])
